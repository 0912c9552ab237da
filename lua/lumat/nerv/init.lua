--- The matrix classes of the nerv speech toolkit, over lumat. Indices count from 0.
local arithmetic = require "lumat.nerv.arithmetic"
local check = require "lumat.nerv.check"
local copying = require "lumat.nerv.copying"
local elements = require "lumat.nerv.elements"
local lumat = require "lumat"
local object = require "lumat.nerv.object"

---@class nerv.Class: nerv.Matrix
---@field __typename string
---@field placement lumat.Placement of new matrices
---@field host nerv.Class the class of the same dtype on the CPU
---@field metatable table of the class's matrices
---@field new_from_host fun(source: nerv.Matrix): nerv.Matrix
---@field perm_gen fun(n: integer): nerv.Matrix
---@overload fun(nrow: integer, ncol: integer): nerv.Matrix

---@param class nerv.Class
---@param nrow integer
---@param ncol integer
---@return nerv.Matrix
local function construct(class, nrow, ncol)
  return object.wrap(class, lumat.zeros(nrow, ncol, class.placement))
end

---@param class nerv.Class
local function add_constructors(class)
  class.new_from_host = check.named(class.__typename .. ".new_from_host", function(source)
    return object.copy_as(class, check.matrix(source, "the source"))
  end)
  class.perm_gen = check.named(class.__typename .. ".perm_gen", function(n)
    local order = lumat.randperm(n, { device = class.placement.device })
    return object.convert(class, order:reshape(1, n) - 1)
  end)
end

---@param class nerv.Class
local function add_methods(class)
  for _, family in ipairs { elements.methods, arithmetic.methods, copying } do
    for name, method in pairs(family) do
      class[name] = check.named(class.__typename .. "." .. name, function(self, ...)
        check.matrix(self, "self")
        return method(self, ...)
      end)
    end
  end
end

---@param class nerv.Class
---@return table
local function metatable_of(class)
  local metatable = {}
  for _, family in ipairs { elements.metamethods, arithmetic.metamethods } do
    for event, metamethod in pairs(family) do
      metatable[event] = check.named(class.__typename .. "." .. event, metamethod)
    end
  end
  local at_index = metatable.__index
  function metatable.__index(self, key)
    if type(key) == "number" then
      return at_index(self, key)
    end
    return class[key]
  end
  return metatable
end

---@param name string
---@param placement lumat.Placement
---@param host? nerv.Class
---@return nerv.Class
local function define_class(name, placement, host)
  local typename = "nerv." .. name
  local class = setmetatable({}, { __call = check.named(typename, construct) }) --[[@as nerv.Class]]
  class.__typename = typename
  class.fmt = placement.dtype == "int" and "%d " or "%.8f "
  class.placement = placement
  class.host = host or class
  class.metatable = metatable_of(class)
  add_constructors(class)
  add_methods(class)
  return class
end

-- Only a name until the first Cu matrix is made, so that requiring this module opens no GPU.
local cu_device = (os.getenv("LUMAT_DEVICE") or ""):match(".+") or "auto"

---@class nerv
local nerv = {}

nerv.MMatrixFloat = define_class("MMatrixFloat", { dtype = "float", device = "cpu" })
nerv.MMatrixDouble = define_class("MMatrixDouble", { dtype = "double", device = "cpu" })
nerv.MMatrixInt = define_class("MMatrixInt", { dtype = "int", device = "cpu" })
nerv.CuMatrixFloat =
  define_class("CuMatrixFloat", { dtype = "float", device = cu_device }, nerv.MMatrixFloat)
nerv.CuMatrixDouble =
  define_class("CuMatrixDouble", { dtype = "double", device = cu_device }, nerv.MMatrixDouble)

--- Chooses where the Cu classes put the matrices that they construct from now on.
---@type fun(name: lumat.Device)
nerv.set_device = check.named("nerv.set_device", function(name)
  local device = lumat.empty(0, 0, { device = name or false }):device()
  nerv.CuMatrixFloat.placement.device = device
  nerv.CuMatrixDouble.placement.device = device
end)

return nerv
