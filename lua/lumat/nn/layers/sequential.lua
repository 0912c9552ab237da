--- Layers in a row, each given the result of the one before. model[1] is the first.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"

local Sequential = Layer.class("Sequential")

local LIST = check.kind("a list of layers", function(value)
  return type(value) == "table" and not Layer.KIND.accepts(value)
end)

---@param layers nn.Layer[]
function Sequential:init(layers, ...)
  check.argument("Sequential", "the argument", layers, LIST)
  check.no_more("Sequential", ...)
  for k, key in ipairs(check.sorted_keys(layers)) do
    if key ~= k then
      local format = "the layers must be a list without holes, but have the key %s"
      check.fail("Sequential", format, check.describe(key))
    end
    self[k] = check.argument("Sequential", "entry " .. k, layers[k], Layer.KIND)
  end
end

--- A Sequential takes geometry if one of its layers does.
---@param layer any
---@return boolean
local function takes_geometry(layer)
  if type(layer) ~= "table" then
    return false
  end
  for _, inner in ipairs(layer.forward == Sequential.forward and layer or {}) do
    if takes_geometry(inner) then
      return true
    end
  end
  return layer.takes_geometry == true
end

---@param x any
---@param geometry? integer[] the lengths of the sequences, or the size of the images
---@param opts? table for the layers that take geometry
---@return any y
---@return integer[]? geometry as the last of those layers left it
function Sequential:forward(x, geometry, opts)
  local further, new_geometry = { opts }, nil -- a nil would count as a further argument
  for _, layer in ipairs(self) do
    if takes_geometry(layer) then
      x, new_geometry = layer(x, geometry, unpack(further))
      geometry = new_geometry
    else
      x = layer(x)
    end
  end
  if new_geometry == nil then
    return x
  end
  return x, new_geometry
end

return Sequential
