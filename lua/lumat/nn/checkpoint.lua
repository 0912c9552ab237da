--- A layer's parameters and buffers as a file, laid out as PyTorch's state_dict.
local check = require "lumat.check"
local members = require "lumat.nn.members"
local tensor_file = require "lumat.nn.tensor_file"

local checkpoint = {}

local KIND = "checkpoint"

local SOURCE = check.kind("a path or a table from name to matrix", function(source)
  return type(source) == "string" or type(source) == "table"
end)

---@param layer nn.Class
---@param path string
function checkpoint.save(layer, path, ...)
  check.no_more(layer.class_name .. ":save", ...)
  local matrices, shapes = {}, {}
  for _, entry in ipairs(members.entries(layer)) do
    local sizes = { entry.matrix:shape() }
    matrices[entry.name], shapes[entry.name] = entry.matrix, { unpack(sizes, 3 - entry.role.dims) }
  end
  tensor_file.save(path, KIND, matrices, { shapes = shapes })
end

--- Copies into the layer's own matrices, and only once every entry is known to fit.
---@param layer nn.Class
---@param source string|table<string, lumat.Matrix>
---@return nn.Class layer
function checkpoint.load(layer, source, ...)
  local call = layer.class_name .. ":load"
  check.argument(call, "the source", source, SOURCE)
  check.no_more(call, ...)
  local found, origin = {}, "the table"
  if type(source) == "string" then
    found, origin = tensor_file.load(call, source, KIND), source
  else
    -- The table may hold this layer's own matrices under other names.
    for name, value in pairs(source) do
      found[name] = check.is_live_matrix(value) and value:clone() or value
    end
  end

  -- A shared matrix needs only one of its names.
  local wanted, value_for, may_lack = {}, {}, {}
  for _, entry in ipairs(members.entries(layer)) do
    wanted[entry.name] = entry.matrix
    value_for[entry.matrix] = value_for[entry.matrix] or found[entry.name]
  end
  for name, matrix in pairs(wanted) do
    may_lack[name] = value_for[matrix] ~= nil
  end
  tensor_file.check_entries(call, origin, found, wanted, may_lack)
  for matrix, value in pairs(value_for) do
    matrix:copy(value)
  end
  return layer
end

return checkpoint
