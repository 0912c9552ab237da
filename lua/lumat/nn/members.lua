--- What a layer holds: parameters, buffers and other layers, in its fields and in tables there.
local check = require "lumat.check"
local lumat = require "lumat"
local shapes = require "lumat.nn.shapes"

local members = {}

---@class nn.Role
---@field is_trained boolean
---@field shape integer[] in a checkpoint
---@field is_optional boolean whether a checkpoint may lack it
---@field is_transposed boolean whether a checkpoint holds its transpose
---@field is_pretrained? boolean it came from a model's folder
---@field is_frozen? boolean it would be trained, were it not for adapters

---@type table<lumat.Weight, nn.Role>
local roles = setmetatable({}, { __mode = "k" })

--- The rows and columns that each placeholder stands for.
---@type table<lumat.Matrix, integer[]>
local placeholders = setmetatable({}, { __mode = "k" })

local DIMS = check.kind("0, 1 or 2", function(dims)
  return dims == 0 or dims == 1 or dims == 2
end)

local SHAPE = check.list("a list of whole numbers from 0", check.COUNT.accepts)

local OPTIONS = {
  dims = { DIMS },
  shape = { SHAPE },
  optional = { check.BOOLEAN, false },
  transposed = { check.BOOLEAN, false },
}

---@param call string
---@param matrix lumat.Matrix
---@param opts nn.MemberOptions
---@return integer[]
local function shape_to_save(call, matrix, opts)
  if opts.shape and opts.dims then
    check.fail(call, "give shape or dims, not both")
  end
  local own = placeholders[matrix] or { matrix:shape() }
  own = opts.transposed and { own[2], own[1] } or own
  local shape = opts.shape and { unpack(opts.shape) } or { unpack(own, 3 - (opts.dims or 2)) }
  if not shapes.agree(shape, own) then
    local asked = opts.dims and "dims = " .. opts.dims
      or ("shape = {%s}, which is for %dx%d"):format(
        table.concat(shape, ", "),
        shapes.flattened(shape)
      )
    check.fail(call, "a %s matrix cannot be saved with %s", check.shape(matrix), asked)
  end
  return shape
end

---@param call string
---@param kind lumat.Kind
---@param is_trained boolean
---@return fun(matrix: lumat.Matrix, opts?: nn.MemberOptions): lumat.Matrix
local function marker(call, kind, is_trained)
  return function(matrix, ...)
    check.argument(call, "the value", matrix, kind)
    local opts = check.options(call, OPTIONS, ...)
    roles[matrix] = {
      is_trained = is_trained,
      shape = shape_to_save(call, matrix, opts),
      is_optional = opts.optional,
      is_transposed = opts.transposed,
    }
    return matrix:keep()
  end
end

--- Marks a matrix as one that is trained, saved and moved with its layer.
members.parameter = marker("nn.parameter", check.REAL_MATRIX, true)
--- Marks a matrix as one that is saved and moved with its layer, but not trained.
members.buffer = marker("nn.buffer", check.MATRIX, false)

---@param member lumat.Weight a parameter or a buffer
---@return nn.Role
function members.role_of(member)
  return roles[member]
end

--- An empty matrix that can be marked as if it had this shape, and is replaced before any use.
---@param nrow integer
---@param ncol integer
---@return lumat.Matrix
function members.placeholder(nrow, ncol)
  local matrix = lumat.empty(0, 0, { device = "cpu" })
  placeholders[matrix] = { nrow, ncol }
  return matrix
end

--- The matrix itself, or the floats that a quantized weight stands for.
---@param member any
---@return lumat.Matrix
function members.as_matrix(member)
  return type(member) == "table" and member:dequantize() or member
end

--- The matrix that holds a member's bytes.
---@param member any
---@return lumat.Matrix
function members.storage_of(member)
  return type(member) == "table" and member[1] or member
end

--- Entries of lists count from 0 in names, as in PyTorch.
---@param prefix string
---@param key string|number
---@return string
local function dotted(prefix, key)
  return (prefix == "" and "" or prefix .. ".") .. (type(key) == "number" and key - 1 or key)
end

--- A class may say that it `wraps` the layer in one of its fields.
---@param holder table
---@return string?
local function wrapped_field(holder)
  local class = getmetatable(holder)
  return type(class) == "table" and class.wraps or nil
end

--- The layer within any wrappers.
---@param layer table
---@return any
function members.unwrapped(layer)
  local field = wrapped_field(layer)
  return field and members.unwrapped(layer[field]) or layer
end

--- Calls visit(name, value, holder, key) on all that the root holds, in a fixed order, and looks
--- into each table unless `visit` returns true. A wrapped layer has the name of its wrapper.
---@param root table
---@param visit fun(name: string, value: any, holder: table, key: any): boolean?
function members.walk(root, visit)
  local is_open = {}
  local function enter(holder, prefix)
    local wrapped = wrapped_field(holder)
    is_open[holder] = true
    for _, key in ipairs(check.sorted_keys(holder)) do
      local name, value = key == wrapped and prefix or dotted(prefix, key), holder[key]
      if not is_open[value] and not visit(name, value, holder, key) and type(value) == "table" then
        enter(value, name)
      end
    end
    is_open[holder] = nil
  end
  enter(root, "")
end

--- Puts each replacement wherever the root holds the old member. It is saved and moved as that
--- was, and trained too unless it is compact.
---@param root table
---@param replacements table<lumat.Weight, lumat.Weight>
function members.replace(root, replacements)
  for old, new in pairs(replacements) do
    local role = roles[old]
    roles[new:keep()] = role
      and {
        is_trained = role.is_trained and check.REAL_MATRIX.accepts(new),
        shape = role.shape,
        is_optional = role.is_optional,
        is_transposed = role.is_transposed,
        is_pretrained = role.is_pretrained,
      }
  end
  members.walk(root, function(_, value, holder, key)
    holder[key] = replacements[value] or value
    return replacements[value] ~= nil
  end)
end

---@alias nn.Entry { name: string, matrix: lumat.Matrix, role: nn.Role }

--- The parameters and buffers. A shared matrix comes under each of its names.
---@param root table
---@return nn.Entry[]
function members.entries(root)
  local entries, is_taken = {}, {}
  members.walk(root, function(name, value)
    if roles[value] then
      if is_taken[name] then
        check.fail(root.class_name, "two matrices have the name %q; rename one's field", name)
      end
      is_taken[name] = true
      entries[#entries + 1] = { name = name, matrix = value, role = roles[value] }
    end
  end)
  return entries
end

return members
