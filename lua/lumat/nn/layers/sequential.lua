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

---@param x any
---@return any
function Sequential:forward(x)
  for _, layer in ipairs(self) do
    x = layer(x)
  end
  return x
end

return Sequential
