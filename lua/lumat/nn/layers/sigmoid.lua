--- 1 / (1 + exp −x)
local Layer = require "lumat.nn.layer"
local lumat = require "lumat"

local Sigmoid = Layer.class("Sigmoid")

---@param x lumat.Matrix
---@return lumat.Matrix
function Sigmoid.forward(_, x)
  return lumat.sigmoid(x)
end

return Sigmoid
