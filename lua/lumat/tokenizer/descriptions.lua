--- Describes a folder's tokenizer, from its tokenizer.json or its vocabulary, and its options.
local read_vocabulary = require "lumat.tokenizer.vocabulary_files"

local descriptions = {}

--- The pre-tokenizer ByteLevel, and whether other steps come before it. The file may be damaged.
---@param step any
---@return table? step, boolean? is_later
local function find_byte_level(step)
  if type(step) ~= "table" or step.type == "ByteLevel" then
    return type(step) == "table" and step or nil
  end
  for k, inner in ipairs(type(step.pretokenizers) == "table" and step.pretokenizers or {}) do
    local found, is_later = find_byte_level(inner)
    if found then
      return found, is_later or k > 1
    end
  end
end

---@param folder lumat.ModelFolder
---@param file lumat.TokenizerDescription
---@param wanted? boolean
local function set_prefix_space(folder, file, wanted)
  local step, is_later = find_byte_level(file.pre_tokenizer)
  if step and wanted ~= nil and wanted ~= step.add_prefix_space then
    if is_later then -- each word of the earlier steps would get a space
      folder:refuse(
        "tokenizer_config.json",
        "changing add_prefix_space in a Sequence is not supported"
      )
    end
    step.add_prefix_space = wanted
  end
end

---@param file lumat.TokenizerDescription
---@param config lumat.TokenizerConfig
local function replace_stages(file, config)
  local class, model = config.class, file.model
  if not class.replaces or class.model ~= model.type then
    return
  elseif model.type == "BPE" and class.is_byte_level == not find_byte_level(file.pre_tokenizer) then
    return
  end
  local own = class.stages(config.options)
  for stage, keys in pairs(class.replaces) do
    for key in keys:gmatch("%S+") do
      if config.given[key] ~= nil then
        file[stage] = own[stage]
      end
    end
  end
  if model.type == "WordPiece" and config.given.unk_token then
    model.unk_token = config.options.unk_token
  end
end

--- Changes what a tokenizer.json says by the options that the folder's other files give.
---@param folder lumat.ModelFolder
---@param file lumat.TokenizerDescription
---@param config lumat.TokenizerConfig
function descriptions.apply_options(folder, file, config)
  replace_stages(file, config)
  if config.class.sets_prefix_space then
    set_prefix_space(folder, file, config.given.add_prefix_space)
  end
  file.added_tokens = file.added_tokens == nil and {} or file.added_tokens
  if type(file.added_tokens) == "table" then
    local more = config.added_tokens
    table.move(more, 1, #more, #file.added_tokens + 1, file.added_tokens)
  end
end

--- For a folder without a tokenizer.json.
---@param folder lumat.ModelFolder
---@param config lumat.TokenizerConfig
---@return lumat.TokenizerDescription
function descriptions.from_vocabulary(folder, config)
  local name = config.class.vocabulary --[[@as string]]
  if not name then
    local reason = config.class_name and ("lumat needs it for a %s"):format(config.class_name)
      or "no tokenizer_class says how to read a vocabulary"
    local advice = "load the tokenizer with transformers, and call save_pretrained"
    folder:refuse("tokenizer.json", "there is no such file, and %s; %s", reason, advice)
  end
  local description = config.class.stages(config.options)
  description.model.vocab, description.model.merges = read_vocabulary(folder, name)
  description.added_tokens = config.added_tokens
  return description
end

return descriptions
