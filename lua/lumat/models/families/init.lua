--- The family for each `model_type` of config.json: lumat's own, and those that a script registers.
local check = require "lumat.check"
local settings = require "lumat.models.loading.settings"

local families = {}

---@class lumat.Family
---@field name string for errors
---@field architectures string[] the classes of transformers that it loads; the first is the default
---@field config lumat.Rules for the keys of config.json
---@field build fun(config: table, folder: lumat.ModelFolder): nn.Class the model, without weights
---@field prefix? string of the tensors of the model's body, which a file may have or lack
---@field unused? string[] patterns for the tensors that a file may have beyond the model's
---@field embedding_copies? string[] those of them that must equal the token embeddings
---@field config_of? fun(model: nn.Class): table the keys that save_pretrained brings up to date
---@field context_key? string under which config.json can hold a changed context
---@field gguf? lumat.GgufLayout without which its models are neither read from GGUF nor saved so
---@field parts? table<string, function> that related families build with

local STRINGS = check.list("a list of strings", check.STRING.accepts)
local FIELDS = {
  name = { check.STRING, required = true },
  architectures = { STRINGS, required = true },
  config = { check.TABLE, required = true },
  build = { check.FUNCTION, required = true },
  prefix = { check.STRING },
  unused = { STRINGS },
  embedding_copies = { STRINGS },
  config_of = { check.FUNCTION },
  context_key = { check.STRING },
  gguf = { check.TABLE },
  parts = { check.TABLE },
}

--- A family, or true for one that is the file of that name in this folder.
---@type table<string, lumat.Family|true>
local known = settings.each(
  true,
  [[
  bert distilbert modernbert mpnet roberta xlm-roberta
  gemma3_text gpt2 llama mistral qwen2 qwen3
  t5 whisper
  dinov2 vit
]]
)

---@param model_type string
---@param family lumat.Family
function families.register(model_type, family, ...)
  check.argument("models.register", "model_type", model_type, check.STRING)
  check.argument("models.register", "the family", family, check.TABLE)
  check.options("models.register", FIELDS, family, ...)
  if not family.architectures[1] then
    check.fail("models.register", "architectures is empty")
  end
  known[model_type] = family
end

--- For each family that a script has registered, the module whose value it is, if there is one.
---@return table<string, string|false>
function families.modules()
  local name_of, modules = {}, {}
  for name, value in pairs(package.loaded) do
    name_of[value] = name
  end
  for model_type, family in pairs(known) do
    if family ~= true then
      modules[model_type] = name_of[family] or false
    end
  end
  return modules
end

--- Takes on the families of another Lua state.
---@param modules table<string, string|false> from its `families.modules`
function families.adopt(modules)
  for model_type, name in pairs(modules) do
    local function refuse()
      local format = "the family for %q must be the value of a module, which the worker can require"
      check.fail("models.start", format, model_type)
    end
    known[model_type] = name and require(name)
      or setmetatable({ gguf = false }, { __index = refuse })
  end
end

---@param model_type string one that is known
---@return lumat.Family
function families.get(model_type)
  local family, file = known[model_type], "lumat.models.families." .. model_type:gsub("%-", "_")
  return family == true and require(file) or family --[[@as any]]
end

--- The folder's `model_type`. Fails unless a family has that name.
---@param folder lumat.ModelFolder
---@return string
function families.type_of(folder)
  local function refuse(problem)
    local format = "%s. The families are %s; models.register adds one"
    folder:refuse("config.json", format, problem, table.concat(check.sorted_keys(known), ", "))
  end
  if not folder:has("config.json") then
    refuse("No such file, so the folder names no model_type")
  end
  local rules = { model_type = { check.STRING, optional = true } }
  local model_type = folder:settings("config.json", rules).model_type
  if not model_type then
    refuse("model_type is missing")
  elseif not known[model_type] then
    refuse(("model_type = %s is not implemented"):format(check.describe(model_type)))
  end
  return model_type
end

--- The `model_type` for a GGUF file. Of families that share an architecture, its namesake reads it.
---@param folder lumat.GgufFolder
---@param architecture string
---@return string
function families.of_gguf(folder, architecture)
  local candidates, others = check.sorted_keys(known), {}
  table.insert(candidates, 1, known[architecture] and architecture or candidates[1])
  for _, model_type in
    ipairs(candidates --[=[@as string[]]=])
  do
    local layout = families.get(model_type).gguf
    if layout and layout.architecture == architecture then
      return model_type
    elseif layout then
      others[layout.architecture] = true
    end
  end
  local format = "general.architecture = %s is not implemented; lumat takes %s"
  local names = table.concat(check.sorted_keys(others), ", ")
  return folder:fail(format, check.describe(architecture), names)
end

return families
