--- A GGUF file, presented as the folder that transformers would have for the same model. So the
--- families know nothing of GGUF but their `gguf` field.
local Folder = require "lumat.models.loading.folder"
local Tensors = require "lumat.models.gguf.tensors"
local check = require "lumat.check"
local config = require "lumat.models.gguf.config"
local families = require "lumat.models.families"
local generation = require "lumat.models.gguf.generation"
local json = require "lumat.json"
local lumat = require "lumat"
local settings = require "lumat.models.loading.settings"
local vocabulary = require "lumat.models.gguf.vocabulary"

--- How a family lies in a GGUF file, where that is not as for Llama.
---@class lumat.GgufLayout
---@field architecture string as llama.cpp names it
---@field interleaves_heads? boolean whether the rows of q and k are ordered for interleaved rope
---@field has_rope_factors? boolean whether llama.cpp reads a divisor for each frequency
---@field keys? table<string, lumat.GgufKey> further keys of config.json
---@field dropped? string keys of config.json that GGUF need not hold, since they change nothing
--- or only the windows, which are compared by themselves
---@field tensors? table<string, string> further names within a layer, such as mlp.up_proj = ffn_up
---@field after_reading? fun(values: table) adds the keys of config.json that llama.cpp infers
---@field before_writing? fun(values: table, folder: lumat.GgufFolder) works out those of `keys`
---@field norm_offset? number what GGUF has added to the weights of norms

---@class lumat.GgufFolder: lumat.ModelFolder
---@field private renamed lumat.GgufTensors
local GgufFolder = setmetatable({}, Folder)
GgufFolder.__index = GgufFolder

local GENERAL = {
  ["general.architecture"] = { settings.STRING },
  ["general.type"] = settings.only("model"),
}

--- A key that a later llama.cpp has introduced may change what the model computes.
---@param self lumat.GgufFolder
---@param metadata table<string, any>
---@param prefixes string[] of the keys that need a rule
---@param rules lumat.Rules
local function refuse_unknown_keys(self, metadata, prefixes, rules)
  local known, unknown = settings.flattened(rules), {}
  for key in pairs(metadata) do
    for _, prefix in ipairs(prefixes) do
      unknown[#unknown + 1] = not known[key] and key:sub(1, #prefix) == prefix and key or nil
    end
  end
  table.sort(unknown)
  if unknown[1] then
    self:fail("the key %s is not implemented", check.describe(unknown[1]))
  end
end

--- The texts that say what the model is, such as its name and its licence.
---@param metadata table<string, any>
---@return table<string, string|string[]>
local function credits_in(metadata)
  local credits = {}
  for key, value in pairs(metadata) do
    local is_text = type(type(value) == "table" and value[1] or value) == "string"
    credits[key] = is_text and key:find("^general%.") and value or nil
  end
  return credits
end

--- A folder that is only these texts, and whose errors name `path`.
---@param call string
---@param path string
---@param texts table<string, string>
---@return lumat.GgufFolder
function GgufFolder.of_texts(call, path, texts)
  return setmetatable({ call = call, root = path, texts = texts }, GgufFolder)
end

---@param call string
---@param path string
---@param file lumat.File|nn.TableSource
---@param metadata table<string, any>
---@return lumat.GgufFolder
function GgufFolder.new(call, path, file, metadata)
  local self = GgufFolder.of_texts(call, path, {})
  local architecture = self:choose(metadata, GENERAL)["general.architecture"]
  local model_type = families.of_gguf(self, architecture)
  local layout = families.get(model_type).gguf --[[@as lumat.GgufLayout]]
  self.renamed = Tensors.new(self, file, layout)
  self.has_interleaved_rows, self.credits = layout.interleaves_heads, credits_in(metadata)

  local values = config.from_metadata(self, metadata, layout, self.renamed)
  local prefixes = { architecture .. ".", "tokenizer.ggml.", "prism.", "adapter." }
  refuse_unknown_keys(self, metadata, prefixes, { config.rules(layout), vocabulary.RULES })
  values.model_type = model_type
  values.architectures = { families.get(model_type).architectures[1] }
  self.tokenizer = vocabulary.to_tokenizer(self, metadata)
  local marks = generation.add_texts(self, metadata)
  values.bos_token_id, values.eos_token_id = marks.bos_token_id, marks.eos_token_id
  self.texts["config.json"] = json.encode(values)
  return self
end

--- Returns use(file), and closes the file, after an error too.
---@param call string
---@param path string
---@param use fun(file: lumat.File): any
---@return any
local function with_open(call, path, use)
  local is_open, file = pcall(lumat.open, path, { format = "gguf" })
  if not is_open then
    check.fail_on_behalf(call, file)
  end
  local succeeded, result = pcall(use, file)
  file:close()
  return check.relay(succeeded, result)
end

---@param call string
---@param path string
---@param build fun(folder: lumat.GgufFolder): nn.Class
---@return any model
function GgufFolder.model_of(call, path, build)
  return with_open(call, path, function(file)
    return build(GgufFolder.new(call, path, file, vocabulary.metadata_of(file)))
  end)
end

--- Of a model of any architecture.
---@param call string
---@param path string
---@return lumat.Tokenizer
function GgufFolder.tokenizer_of(call, path)
  return with_open(call, path, function(file)
    local self, metadata = GgufFolder.of_texts(call, path, {}), vocabulary.metadata_of(file)
    refuse_unknown_keys(self, metadata, { "tokenizer.ggml." }, vocabulary.RULES)
    return vocabulary.to_tokenizer(self, metadata) or self:fail("it has no tokenizer")
  end)
end

--- The settings among the metadata, by these rules.
---@param metadata table<string, any>
---@param rules lumat.Rules
---@return table
function GgufFolder:choose(metadata, rules)
  local chosen, problem = settings.choose(metadata, rules)
  return chosen or self:fail("%s", problem) --[[@as table]]
end

--- Refuses the model for what the file says.
---@param format string
---@return any
function GgufFolder:fail(format, ...)
  return self:refuse("", format, ...)
end

function GgufFolder:path()
  return self.root
end

function GgufFolder:has(name)
  return self.texts[name] ~= nil
end

function GgufFolder:config_place()
  return "the metadata of " .. self.root
end

function GgufFolder:tensors()
  return self.renamed
end

return GgufFolder
