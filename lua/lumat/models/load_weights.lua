--- Replaces a model's placeholders by the tensors of its folder, one at a time.
local check = require "lumat.check"
local checkpoint = require "lumat.nn.checkpoint"
local compact = require "lumat.nn.compact"
local fit = require "lumat.nn.fit"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local shapes = require "lumat.nn.shapes"

--- What the spellings of one tensor's name have in common: a file may lack the prefix of the
--- model's body, and old ones call LayerNorm's parameters gamma and beta.
---@param model nn.Class
---@param name string
---@return string
local function plain_name(model, name)
  local bare = name:gsub("^" .. model.base_name .. "%.", "")
  return (bare:gsub("%.(%a+)$", { gamma = ".weight", beta = ".bias" }))
end

---@param model nn.Class
---@param name string
---@return boolean
local function is_unused(model, name)
  for _, pattern in ipairs(model.unused) do
    if plain_name(model, name):find(pattern) then
      return true
    end
  end
  return false
end

--- The model's parameters and buffers under the file's names. Fails unless the two fit.
---@param model nn.Class
---@param folder lumat.ModelFolder
---@return nn.Entry[]
local function match_entries(model, folder)
  local stored_names, wanted, surplus = {}, {}, {}
  for _, name in ipairs(folder:tensors():names()) do
    stored_names[plain_name(model, name)] = name
  end
  local entries = members.entries(model)
  for _, entry in ipairs(entries) do
    entry.name = stored_names[plain_name(model, entry.name)] or entry.name
    wanted[entry.name] = entry.role.shape
  end
  local misfits = fit.compare(folder:tensors(), wanted)
  for _, name in ipairs(misfits.surplus) do
    surplus[#surplus + 1] = not is_unused(model, name) and name or nil
  end
  misfits.surplus = surplus
  fit.require("models.load", ("the config.json of %s"):format(folder.root), misfits)
  return entries
end

---@param entry nn.Entry
---@return integer
local function size_of(entry)
  local nrow, ncol = shapes.flattened(entry.role.shape)
  return nrow * ncol
end

---@param file lumat.File
---@param entry nn.Entry
---@param format string or "stored"
---@param device string
---@return lumat.Weight
local function read(file, entry, format, device)
  local stored = file:dtype(entry.name)
  if stored:find("int") or stored == "bool" then
    check.fail("models.load", "%q is stored as %s, but must hold reals", entry.name, stored)
  end
  local dtype = (stored == "half" or stored == "bfloat16") and stored or "float"
  local matrix = checkpoint.read(file, entry.name, entry.role, dtype)
  return compact.converted(matrix, format == "stored" and dtype or format):to { device = device }
end

---@param model nn.Class
---@param folder lumat.ModelFolder
---@param format? string of the weights that may be compact
---@param device string
return function(model, folder, format, device)
  local entries, formats = match_entries(model, folder), compact.formats(model, format or "stored")
  -- The largest come first, so that their temporaries are gone before the model has grown.
  table.sort(entries, function(a, b)
    return size_of(a) > size_of(b)
  end)
  local loaded = {}
  for k, entry in ipairs(entries) do
    local wanted = formats[entry.matrix] or "float"
    loaded[entry.matrix] = lumat.scope(read, folder:tensors(), entry, wanted, device)
    if k == #entries or size_of(entries[k + 1]) < size_of(entry) then
      lumat.empty_cache()
    end
  end
  members.replace(model, loaded)
end
