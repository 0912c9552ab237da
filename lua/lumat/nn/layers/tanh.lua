--- The hyperbolic tangent.
local Layer = require "lumat.nn.layer"
local lumat = require "lumat"

local Tanh = Layer.class("Tanh")

---@param x lumat.Matrix
---@return lumat.Matrix
function Tanh.forward(_, x)
  return lumat.tanh(x)
end

return Tanh
