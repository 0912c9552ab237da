--- Replaces a model's placeholders by the tensors of its folder, one at a time.
local check = require "lumat.check"
local checkpoint = require "lumat.nn.checkpoint"
local compact = require "lumat.nn.compact"
local dtypes = require "lumat.dtypes"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local shapes = require "lumat.nn.shapes"
local ties = require "lumat.nn.ties"

local load_weights = {}

--- The dtype in which a tensor is read, or none for a quantized weight.
---@param folder lumat.ModelFolder
---@param name string
---@return lumat.DType?
local function dtype_of(folder, name)
  local stored = folder:tensors():dtype(name)
  if stored:find("int") or stored == "bool" then
    check.fail(folder.call, "%q is stored as %s, but must hold reals", name, stored)
  end
  local kind = dtypes.kind(stored)
  return kind == "compact" and stored or kind ~= "quantized" and "float" or nil
end

--- Whether two of the folder's tensors have the same values.
---@param folder lumat.ModelFolder
---@param first string
---@param second string
---@return boolean
function load_weights.are_equal(folder, first, second)
  local function read(name)
    return folder:tensors():read(name, { dtype = dtype_of(folder, name), device = "cpu" })
  end
  return lumat.scope(function()
    local a, b = read(first), read(second)
    return check.shape(a) == check.shape(b) and ties.are_equal(a, b)
  end)
end

---@param entry nn.Entry
---@return integer
local function size_of(entry)
  local nrow, ncol = shapes.flattened(entry.role.shape)
  return nrow * ncol
end

---@param folder lumat.ModelFolder
---@param entry nn.Entry
---@param format string or "stored"
---@param device string
---@param map boolean
---@return lumat.Weight
local function read(folder, entry, format, device, map)
  local dtype = dtype_of(folder, entry.name)
  local stored = checkpoint.read(folder:tensors(), entry.name, entry.role, dtype, map)
  local weight = format == "stored" and stored or compact.converted(folder.call, stored, format)
  return weight:to { device = device }
end

---@param model nn.Class
---@param entries nn.Entry[] its placeholders, under the file's names
---@param folder lumat.ModelFolder
---@param format? string of the weights that may be compact
---@param device string
---@param map boolean whether those that are used as stored stay in the file
function load_weights.into(model, entries, folder, format, device, map)
  local formats = compact.formats(model, format or "stored")
  -- The largest come first, so that their temporaries are gone before the model has grown.
  table.sort(entries, function(a, b)
    return size_of(a) > size_of(b)
  end)
  local loaded, is_trained = {}, {}
  for k, entry in ipairs(entries) do
    local weight = lumat.scope(read, folder, entry, formats[entry.matrix] or "float", device, map)
    entry.role.is_pretrained = true
    loaded[entry.matrix], is_trained[weight] =
      weight, entry.role.is_trained and type(weight) ~= "table"
    if k == #entries or size_of(entries[k + 1]) < size_of(entry) then
      lumat.empty_cache()
    end
  end
  members.replace(model, loaded)
  -- Nobody asked for these 16 bits, so they stay parameters, which training widens.
  for weight, trains in pairs(format and {} or is_trained) do
    members.role_of(weight).is_trained = trains
  end
end

return load_weights
