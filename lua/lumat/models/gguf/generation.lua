--- Between GGUF's keys and the files that say how to generate and to chat.
local check = require "lumat.check"
local json = require "lumat.json"
local settings = require "lumat.models.loading.settings"
local tidied = require("lumat.models.gguf.config").tidied

local generation = {}

local CONFIG = "generation_config.json"
--- Has that file's text, of which llama.cpp's keys can hold only a part.
local OWN_KEY = "lumat.generation_config"
local SUPPRESSED = "tokenizer.ggml.suppress_tokens"

local TEMPLATES = {
  default = { "tokenizer.chat_template", "chat_template.jinja" },
  tool_use = { "tokenizer.chat_template.tool_use", "additional_chat_templates/tool_use.jinja" },
}

--- By the keys of generation_config.json. Any of them makes the model draw its tokens.
local SAMPLING = {
  temperature = { "general.sampling.temp", "float" },
  top_k = { "general.sampling.top_k", "int32" },
  top_p = { "general.sampling.top_p", "float" },
  min_p = { "general.sampling.min_p", "float" },
}
local PENALTY = "general.sampling.penalty_repeat"

local TEXT, NUMBER = { check.STRING, optional = true }, { check.NOT_NEGATIVE, optional = true }
local RULES = {
  settings.each(settings.only(0), "general.sampling.xtc_probability general.sampling.mirostat"),
  settings.not_implemented "general.sampling.sequence",
  ["general.sampling.penalty_last_n"] = settings.only(-1), -- the whole text
  [PENALTY] = NUMBER,
  [OWN_KEY] = TEXT,
}
for _, key in pairs(SAMPLING) do
  RULES[key[1]] = NUMBER
end
for _, template in pairs(TEMPLATES) do
  RULES[template[1]] = TEXT
end

local END_ROLES = { "eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep" }
--- Many files name only one of their end tokens, since llama.cpp knows these by their text.
local USUAL_ENDS = "<|eot_id|> <|eom_id|> <|im_end|> <|end|> <end_of_turn> <|endoftext|> "
  .. "<|end_of_text|> <EOT> </s> <eos> <｜end▁of▁sentence｜>"

---@param role string
---@return string
local function id_key(role)
  return ("tokenizer.ggml.%s_token_id"):format(role)
end

--- Counted from 0, as in the files.
---@param metadata table<string, any>
---@param tokenizer? lumat.Tokenizer
---@return integer[]?
local function end_ids(metadata, tokenizer)
  local ids, is_listed = {}, {}
  local function add(id)
    if id and not is_listed[id] then
      ids[#ids + 1], is_listed[id] = id, true
    end
  end
  for _, role in ipairs(END_ROLES) do
    add(metadata[id_key(role)])
  end
  for token in USUAL_ENDS:gmatch("%S+") do
    local id = tokenizer and tokenizer:id(token)
    add(tokenizer and id and tokenizer.native:is_added(id) and id - 1)
  end
  return ids[1] and ids
end

--- Gives the folder its generation_config.json and its chat templates.
---@param folder lumat.GgufFolder which has its tokenizer
---@param metadata table<string, any>
---@return table marks bos_token_id and eos_token_id
function generation.add_texts(folder, metadata)
  local chosen = folder:choose(metadata, RULES)
  local marks =
    { bos_token_id = metadata[id_key "bos"], eos_token_id = end_ids(metadata, folder.tokenizer) }
  local values = settings.flattened { marks }
  for name, key in pairs(SAMPLING) do
    if chosen[key[1]] then
      values[name], values.do_sample = tidied(chosen[key[1]]), true
    end
  end
  values.repetition_penalty = chosen[PENALTY] and tidied(chosen[PENALTY])
  values.suppress_tokens = metadata[SUPPRESSED]
  folder.texts[CONFIG] = chosen[OWN_KEY] or json.encode(values)
  for _, template in pairs(TEMPLATES) do
    folder.texts[template[2]] = chosen[template[1]]
  end
  return marks
end

--- Calls set(key, value, type) for each key.
---@param model nn.Class
---@param folder lumat.ModelFolder its files
---@param set lumat.SetMetadata
function generation.to_metadata(model, folder, set)
  local values = folder:read(folder:has(CONFIG) and CONFIG or "config.json")
  local tokenizer, own = model.tokenizer, model.generation_config
  for name, key in pairs(values.do_sample and SAMPLING or {}) do
    set(key[1], values[name], key[2])
  end
  set(PENALTY, values.repetition_penalty, "float")
  if folder:has(CONFIG) then
    set(OWN_KEY, folder:text(CONFIG), "string")
  end
  for name, template in pairs(TEMPLATES) do
    set(template[1], model.chat_template.sources[name], "string")
  end

  -- Chat templates see the first and the first end token, so the tokenizer's own come first.
  local function named_id(role)
    local token = tokenizer and (tokenizer.named_tokens or {})[role .. "_token"]
    return token and tokenizer:id(token)
  end
  local start, ends = named_id("bos") or own.start_id, { (named_id("eos")) }
  for _, id in ipairs(own.end_ids) do
    ends[#ends + 1] = id > 0 and id ~= ends[1] and id or nil
  end
  set(id_key "bos", start and start - 1, "uint32")
  for k = 1, math.min(#ends, 3) do
    set(id_key(END_ROLES[k]), ends[k] - 1, "uint32")
  end
end

return generation
