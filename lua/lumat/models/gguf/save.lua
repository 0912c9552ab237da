--- model:save_pretrained for a GGUF file, which both models.load and llama.cpp read.
local GgufFolder = require "lumat.models.gguf.folder"
local TableSource = require "lumat.nn.checkpoint.table_source"
local Tensors = require "lumat.models.gguf.tensors"
local check = require "lumat.check"
local config = require "lumat.models.gguf.config"
local empty_model = require "lumat.models.loading.empty_model"
local generation = require "lumat.models.gguf.generation"
local interleaving = require "lumat.nn.checkpoint.interleaving"
local json = require "lumat.json"
local layer_types = require "lumat.models.blocks.layer_types"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local settings = require "lumat.models.loading.settings"
local vocabulary = require "lumat.models.gguf.vocabulary"

--- A value of nil leaves the key as it is.
---@alias lumat.SetMetadata fun(key: string, value: any, type: lumat.GgufType)

local CALL = "lumat.save" -- the caller puts its own name in place of this
local QUANTIZATION_VERSION = 2 -- of the blocks' layouts
local BLOCK = 32 -- the formats with larger blocks come from GGUF files, so their rows fit

--- llama.cpp computes with vectors only in float, and with rows only if they are whole blocks.
---@param entry nn.Entry
---@return any weight
local function computable(entry)
  local weight = entry.matrix
  if #entry.role.shape == 1 or type(weight) == "table" and weight:ncol() % BLOCK ~= 0 then
    return members.as_matrix(weight):to { dtype = "float" }
  end
  return weight
end

---@param folder lumat.GgufFolder
---@param model nn.Class
---@param layout lumat.GgufLayout
---@return lumat.Tensors tensors
---@return table<string, integer[]> shapes
local function tensors_of(folder, model, layout)
  local to_gguf, tensors, shapes = Tensors.translators(layout), {}, {}
  local head_sizes = layout.interleaves_heads and interleaving.head_sizes(model, false) or {}
  for _, entry in ipairs(members.entries(model)) do
    local name = to_gguf(entry.name) or folder:fail("GGUF has no name for %q", entry.name)
    if entry.matrix:dtype() == "double" then
      folder:fail('llama.cpp computes with no doubles; first call to { dtype = "float" }')
    end
    local weight, offset = computable(entry), Tensors.offset(layout, name)
    weight = interleaving.interleaved(weight, head_sizes[entry.matrix])
    tensors[name], shapes[name] = offset and weight + offset or weight, entry.role.shape
  end
  return tensors, shapes
end

--- Fails unless the file would give these settings again.
---@param again lumat.GgufFolder
---@param values table
---@param family lumat.Family
local function check_settings_kept(again, values, family)
  local found = again:settings("config.json", family.config)
  local is_dropped = settings.each(true, family.gguf.dropped or "")
  for _, key in ipairs(check.sorted_keys(settings.flattened(family.config))) do
    local own, other = values[key], found[key]
    local is_rounded = tonumber(own) and tonumber(other) and math.abs(other / own - 1) < 1e-7
    if not (is_dropped[key] or is_rounded or json.encode(own) == json.encode(other)) then
      again:fail("GGUF cannot hold %s = %s", key, json.encode(own))
    end
  end
end

--- llama.cpp gives windows only to some families, and only in a regular order. One that holds the
--- whole context changes nothing.
---@param again lumat.GgufFolder
---@param model nn.Class
---@param rebuilt nn.Class from the file
local function check_windows_kept(again, model, rebuilt)
  local others = layer_types.attentions(rebuilt)
  for k, attention in ipairs(layer_types.attentions(model)) do
    local own = math.min(attention.window or math.huge, model.context)
    local other = math.min(others[k].window or math.huge, model.context)
    if own ~= other then
      local format = "GGUF cannot hold how far layer %d attends; first set model.context = %d"
      again:fail(format, k, math.min(own, other))
    end
  end
end

---@param model nn.Class
---@param path string
---@param texts table<string, string> the files that describe the model
return function(model, path, texts)
  local folder, family = GgufFolder.of_texts(CALL, path, texts), model:family()
  local layout = family.gguf
    or folder:fail("the family %s has no layout in GGUF; save it as a folder", family.name)
  local metadata, types = settings.flattened { model.loaded.credits }, {}
  local function set(key, value, its_type)
    if value ~= nil then
      metadata[key], types[key] = value, its_type
    end
  end
  set("general.architecture", layout.architecture, "string")
  set("general.quantization_version", QUANTIZATION_VERSION, "uint32")
  local values = folder:settings("config.json", family.config)
  values.max_position_embeddings = model.context
  local rope_factors = config.to_metadata(folder, values, layout, set)
  generation.to_metadata(model, folder, set)
  vocabulary.to_metadata(folder, model.tokenizer, values.vocab_size, set)

  local tensors, shapes = tensors_of(folder, model, layout)
  if rope_factors then
    tensors[Tensors.ROPE_FACTORS] = lumat.matrix(rope_factors, { dtype = "float", device = "cpu" })
    shapes[Tensors.ROPE_FACTORS] = { #rope_factors }
  end
  local again = GgufFolder.new(CALL, path, TableSource.new(tensors, {}), metadata)
  check_settings_kept(again, values, family)
  check_windows_kept(again, model, (empty_model(again)))
  lumat.save(
    path,
    tensors,
    { format = "gguf", metadata = metadata, types = types, shapes = shapes }
  )
end
