--- sentence-transformers' prompts: texts such as "query: ", which a model expects before its input.
local check = require "lumat.check"
local file_names = require "lumat.models.loading.file_names"
local json = require "lumat.json"
local settings = require "lumat.models.loading.settings"

local prompts = {}

prompts.OPTIONS = { prompt = { check.STRING }, prompt_name = { check.STRING } }

local TEXTS = check.kind("an object of texts", function(texts)
  return type(texts) == "table" and settings.one_or_more(check.STRING).accepts(texts)
end)
local CONFIG = {
  prompts = { TEXTS, optional = true },
  default_prompt_name = { check.STRING, optional = true },
}

--- Gives the model its `prompts`, and notes the default in its `pooling`.
---@param model nn.Class
---@param folder lumat.ModelFolder
function prompts.init(model, folder)
  local config = folder:settings(file_names.SENTENCE_MODEL, CONFIG, { optional = true })
  model.prompts, model.pooling.prompt_name = config.prompts or {}, config.default_prompt_name
end

---@param model nn.Class
---@param set lumat.SetSetting
function prompts.update_settings(model, set)
  local stored = json.decode(model.loaded.texts[file_names.SENTENCE_MODEL] or "{}")
  if next(model.prompts) or stored.prompts then
    set(file_names.SENTENCE_MODEL, "prompts", model.prompts)
  end
end

--- The text of the prompt for a call, which may be empty.
---@param model nn.Class
---@param call string
---@param opts lumat.TextOptions
---@return string
function prompts.chosen(model, call, opts)
  local name, tokenizer = opts.prompt_name, model.tokenizer
  if name and opts.prompt then
    check.fail(call, "give prompt or prompt_name, not both")
  elseif name and not model.prompts[name] then
    local names = table.concat(check.sorted_keys(model.prompts), ", ")
    check.fail(call, "the model has no prompt %q, but %s", name, names == "" and "none" or names)
  end
  local own = not opts.prompt and model.prompts[name or model.pooling.prompt_name]
  if own and not opts.special then
    local plain, special = tokenizer:encode(own), tokenizer:encode(own, { special = true })
    if table.concat(plain, " ") ~= table.concat(special, " ") then
      check.fail(call, "the prompt %q has a special token, so it needs special = true", own)
    end
  end
  return opts.prompt or own or ""
end

--- The tokens at the start of a text that come from its prompt, with any mark before them.
---@param tokenizer lumat.Tokenizer
---@param opts { prompt: string, special: boolean }
---@return integer
function prompts.length(tokenizer, opts)
  local ids = opts.prompt ~= "" and tokenizer:encode(opts.prompt, { special = opts.special }) or {}
  return ids[1] and tokenizer:is_special(ids[#ids]) and #ids - 1 or #ids
end

---@param prompt string
---@param entry string|string[] a text or a pair
---@return string|string[]
function prompts.prepended(prompt, entry)
  if prompt == "" then
    return entry -- a huge text is not copied
  end
  return type(entry) == "string" and prompt .. entry or { prompt .. entry[1], entry[2] }
end

return prompts
