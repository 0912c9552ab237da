--- Which files of a repository on the hub make up a model for lumat.
local check = require "lumat.check"
local file_names = require "lumat.models.loading.file_names"

local files = {}

local WEIGHTS, INDEX = file_names.WEIGHTS, "model.safetensors.index.json"

--- A tokenizer.json has all that these say.
local OLD_TOKENIZER = {
  ["vocab.txt"] = true,
  ["vocab.json"] = true,
  ["merges.txt"] = true,
  ["tokenizer.model"] = true,
  ["spiece.model"] = true,
  ["sentencepiece.bpe.model"] = true,
}

--- adapter_config.json is here so that such a model is refused, not loaded without its adapter.
files.OPTIONAL = { "adapter_config.json", unpack(file_names.COPIED) }

---@class lumat.Repository
---@field has fun(file: string): boolean
---@field read fun(file: string): any a JSON file's value, or nil if it is not at hand

---@param value any
---@return table
local function as_table(value)
  return type(value) == "table" and value or {}
end

--- What the model or adapter needs, in order. The repository may lack some, or name them oddly.
---@param repository lumat.Repository
---@return string[]
function files.needed(repository)
  local has, wanted = repository.has, { ["config.json"] = true }
  if has("adapter_config.json") and not has("config.json") then
    return { "adapter_config.json", "adapter_model.safetensors" }
  end
  for _, file in ipairs(files.OPTIONAL) do
    if has(file) and not (OLD_TOKENIZER[file] and has("tokenizer.json")) then
      wanted[file] = true
    end
  end
  if has(INDEX) and not has(WEIGHTS) then
    wanted[INDEX] = true
    for _, shard in pairs(as_table(as_table(repository.read(INDEX)).weight_map)) do
      wanted[tostring(shard)] = true
    end
  else
    wanted[WEIGHTS] = true
  end
  for _, module in ipairs(as_table(has("modules.json") and repository.read("modules.json"))) do
    for _, name in ipairs { "config.json", WEIGHTS } do
      local file = ("%s/%s"):format(as_table(module).path, name)
      wanted[file] = has(file) or nil
    end
  end
  return check.sorted_keys(wanted) --[[@as string[] ]]
end

--- Whether a modules.json, if the model had one, would change what it makes of a text.
---@param repository lumat.Repository
---@return boolean
function files.may_have_pooling(repository)
  local class = tostring(as_table(as_table(repository.read("config.json")).architectures)[1])
  local has_head = class:find("For%u") or class:find("LMHead")
  local is_encoder = not has_head or class:find("ForMaskedLM$") or class:find("ForPreTraining$")
  return is_encoder and (repository.has("tokenizer.json") or repository.has("vocab.txt")) or false
end

return files
