--- Stores the weights of Linear and Embedding in 16, 8 or 4 bits.
local check = require "lumat.check"
local dtypes = require "lumat.dtypes"
local internal = require("lumat.native").internal
local lumat = require "lumat"
local members = require "lumat.nn.members"

local compact = {}

compact.FORMAT = check.one_of(dtypes.names("compact", "quantized"))

--- A layer that a format would harm names another in `instead_of_q4` or `instead_of_q8`.
---@param layer nn.Class
---@param format string
---@return string
local function format_for(layer, format)
  local wider = layer["instead_of_" .. format]
  return wider and format_for(layer, wider) or format
end

--- The format for each weight that may be compact. A tied one gets the widest that a layer needs.
---@param root nn.Class
---@param format string
---@return table<any, string> formats by matrix or quantized weight
function compact.formats(root, format)
  local found = {}
  local function visit(_, layer)
    if type(layer) == "table" and layer.can_be_compact then
      local own, other = format_for(layer, format), found[layer.weight]
      local is_wider = other and dtypes.traits[other].bytes > dtypes.traits[own].bytes
      found[layer.weight] = is_wider and other or own
    end
  end
  visit("", root)
  members.walk(root, visit)
  return found
end

--- Whether a weight of 16 bits has no infinity and no NaN, either of which 0 would turn into NaN.
---@param weight lumat.Matrix
---@return boolean
local function is_finite(weight)
  local zeros = lumat.zeros(1, weight:ncol(), { dtype = "float", device = weight:device() })
  return lumat.linear(zeros, weight):sum() == 0
end

---@param call string
---@param weight any a matrix or a quantized weight
---@param format any
---@return lumat.Weight
function compact.converted(call, weight, format)
  if weight:dtype() == format then
    return weight
  end
  local matrix = members.as_matrix(weight)
  local result = dtypes.kind(format) == "quantized" and lumat.quantize(matrix, format)
    or matrix:to { dtype = format }
  if format == "half" and not lumat.scope(is_finite, result) then
    check.fail(call, 'a weight is beyond 65,504, which half cannot hold, or NaN; use "bfloat16"')
  end
  return result
end

--- Makes floats of the parameters that are in 16 bits only because their file was. Their handles
--- stay the same. Weights that were made compact on request are no parameters, and stay.
---@param entries nn.Entry[]
---@param frozen_too? boolean
---@return nn.Entry[] entries
function compact.widen_parameters(entries, frozen_too)
  for _, entry in ipairs(entries) do
    local matrix = entry.matrix
    if
      (entry.role.is_trained or frozen_too and entry.role.is_frozen)
      and not check.REAL_MATRIX.accepts(matrix)
      and check.is_live_matrix(matrix)
    then
      local floats = check.relay(pcall(matrix.to, matrix, { dtype = "float" }))
      internal.rebind(matrix, floats)
      floats:free()
    end
  end
  return entries
end

--- Converts all weights before it replaces any, so that running out of memory changes nothing.
---@param root nn.Class
---@param format lumat.CompactFormat
---@return nn.Class root
function compact.layer(root, format, ...)
  local call = root.class_name .. ":compact"
  check.argument(call, "the format", format, compact.FORMAT)
  check.no_more(call, ...)
  local replacements = {}
  for weight, its_format in pairs(compact.formats(root, format)) do
    if weight:dtype() == "double" then
      check.fail(call, 'compact weights compute in float; first call to { dtype = "float" }')
    end
    replacements[weight] = check.relay(pcall(compact.converted, call, weight, its_format))
  end
  members.replace(root, replacements)
  return root
end

return compact
