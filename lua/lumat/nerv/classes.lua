--- The tree of matrix classes. Methods live in nerv.Matrix, so a script may add or replace them at
--- any level.
local arithmetic = require "lumat.nerv.arithmetic"
local check = require "lumat.nerv.check"
local chunk_file = require "lumat.nerv.chunk_file"
local copying = require "lumat.nerv.copying"
local elements = require "lumat.nerv.elements"
local generate = require "lumat.nerv.generate"
local lumat = require "lumat"
local object = require "lumat.nerv.object"
local profile = require "lumat.nerv.profile"

---@class nerv.BaseClass: nerv.Matrix
---@field __typename string
---@field print_profile fun()
---@field clear_profile fun()

---@class nerv.Class: nerv.BaseClass
---@field placement lumat.Placement of new matrices
---@field host nerv.Class the class of the same dtype on the CPU
---@field metatable table of the class's matrices
---@field new_from_host fun(source: nerv.Matrix): nerv.Matrix
---@field wrap fun(matrix: lumat.Matrix): nerv.Matrix
---@field load fun(handle: nerv.ReadHandle): nerv.Matrix
---@field perm_gen fun(n: integer): nerv.Matrix
---@overload fun(nrow: integer, ncol: integer): nerv.Matrix

local classes = {}

---@type table
local Matrix = {
  __typename = "nerv.Matrix",
  fmt = "%.8f ",
  print_profile = profile.print,
  clear_profile = profile.clear,
}

for _, family in ipairs {
  elements.methods,
  generate,
  chunk_file.methods,
  profile.timed(arithmetic.methods),
  profile.timed(copying),
} do
  for name, method in pairs(family) do
    Matrix[name] = check.method(name, method)
  end
end

---@type nerv.BaseClass
classes.Matrix = Matrix

---@param name string
---@return nerv.BaseClass
function classes.define_base(name)
  return setmetatable({ __typename = "nerv." .. name }, { __index = Matrix })
end

--- Functions of a concrete class, each of which gets the class first.
local CONSTRUCTORS = { load = chunk_file.load_matrix }

---@param class nerv.Class
---@param source nerv.Matrix
---@return nerv.Matrix
function CONSTRUCTORS.new_from_host(class, source)
  return object.copy_as(class, check.matrix(source, "the source"))
end

---@param class nerv.Class
---@param n integer
---@return nerv.Matrix
function CONSTRUCTORS.perm_gen(class, n)
  n = check.to_integer(n)
  local order = lumat.randperm(n, { device = class.placement.device })
  check.holds_indices(class, n)
  return object.convert(class, order:reshape(1, n) - 1)
end

---@param class nerv.Class
---@param matrix lumat.Matrix
---@return nerv.Matrix
function CONSTRUCTORS.wrap(class, matrix)
  if not lumat.is_matrix(matrix) then
    check.fail("matrix must be a lumat matrix, got %s", check.describe(matrix))
  end
  local dtype, device = class.placement.dtype, lumat.empty(0, 0, class.placement):device()
  if matrix:dtype() ~= dtype or matrix:device() ~= device then
    local message = "matrix must be %s on %s, but is %s on %s; wrap matrix:to(%s.placement)"
    check.fail(message, dtype, device, matrix:dtype(), matrix:device(), class.__typename)
  end
  return object.wrap(class, matrix)
end

---@param class nerv.Class
---@param nrow integer
---@param ncol integer
---@return nerv.Matrix
local function construct(class, nrow, ncol)
  local zeros = lumat.zeros(check.to_integer(nrow), check.to_integer(ncol), class.placement)
  return object.wrap(class, zeros)
end

local OPERATORS = profile.timed(arithmetic.metamethods)
OPERATORS.__tostring = elements.methods.tostring

---@param class nerv.Class
---@return table
local function metatable_of(class)
  local metatable = {}
  -- nerv's scripts define an operator as a method, such as __add__.
  for event, operator in pairs(OPERATORS) do
    local built_in, method = check.named(class.__typename .. "." .. event, operator), event .. "__"
    metatable[event] = function(...)
      return (class[method] or built_in)(...)
    end
  end
  metatable.__newindex = check.named(class.__typename .. ".__newindex", elements.assign)
  local at_index = check.named(class.__typename .. ".__index", elements.at_index)
  function metatable.__index(self, key)
    local member = class[key]
    if member == nil and elements.is_index(key) then
      return at_index(self, key)
    end
    return member
  end
  return metatable
end

---@param name string
---@param base nerv.BaseClass
---@param placement lumat.Placement
---@param host? nerv.Class
---@return nerv.Class
function classes.define(name, base, placement, host)
  local typename = "nerv." .. name
  local class = setmetatable({}, { __index = base, __call = check.named(typename, construct) })
  ---@cast class nerv.Class
  class.__typename = typename
  class.placement = placement
  class.host = host or class
  class.metatable = metatable_of(class)
  for key, constructor in pairs(CONSTRUCTORS) do
    class[key] = check.named(typename .. "." .. key, function(...)
      return constructor(class, ...)
    end)
  end
  return class
end

return classes
