--- What a layer holds: parameters, buffers and other layers, in its fields and in tables there.
local check = require "lumat.check"

local members = {}

---@class nn.Role
---@field is_trained boolean
---@field dims integer how many dimensions it has in a checkpoint

---@type table<lumat.Matrix, nn.Role>
local roles = setmetatable({}, { __mode = "k" })

local DIMS = check.kind("0, 1 or 2", function(dims)
  return dims == 0 or dims == 1 or dims == 2
end)

---@param call string
---@param kind lumat.Kind
---@param is_trained boolean
---@return fun(matrix: lumat.Matrix, opts?: { dims: integer? }): lumat.Matrix
local function marker(call, kind, is_trained)
  return function(matrix, ...)
    check.argument(call, "the value", matrix, kind)
    local dims = check.options(call, { dims = { DIMS, 2 } }, ...).dims
    if (dims < 2 and matrix:nrow() ~= 1) or (dims == 0 and matrix:ncol() ~= 1) then
      check.fail(call, "a %s matrix cannot be saved with dims = %d", check.shape(matrix), dims)
    end
    roles[matrix] = { is_trained = is_trained, dims = dims }
    return matrix:keep()
  end
end

--- Marks a matrix as one that is trained, saved and moved with its layer.
members.parameter = marker("nn.parameter", check.REAL_MATRIX, true)
--- Marks a matrix as one that is saved and moved with its layer, but not trained.
members.buffer = marker("nn.buffer", check.MATRIX, false)

--- Entries of lists count from 0 in names, as in PyTorch.
---@param prefix string
---@param key string|number
---@return string
local function dotted(prefix, key)
  return (prefix == "" and "" or prefix .. ".") .. (type(key) == "number" and key - 1 or key)
end

--- Calls visit(name, value) on all that the root holds, in a fixed order, and looks into each
--- table unless `visit` returns true.
---@param root table
---@param visit fun(name: string, value: any): boolean?
function members.walk(root, visit)
  local is_open = {}
  local function enter(holder, prefix)
    is_open[holder] = true
    for _, key in ipairs(check.sorted_keys(holder)) do
      local name, value = dotted(prefix, key), holder[key]
      if not is_open[value] and not visit(name, value) and type(value) == "table" then
        enter(value, name)
      end
    end
    is_open[holder] = nil
  end
  enter(root, "")
end

---@alias nn.Entry { name: string, matrix: lumat.Matrix, role: nn.Role }

--- The parameters and buffers. A shared matrix comes under each of its names.
---@param root table
---@return nn.Entry[]
function members.entries(root)
  local entries = {}
  members.walk(root, function(name, value)
    if roles[value] then
      entries[#entries + 1] = { name = name, matrix = value, role = roles[value] }
    end
  end)
  return entries
end

return members
