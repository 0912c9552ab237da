--- Turns each row into probabilities.
local Layer = require "lumat.nn.layer"
local lumat = require "lumat"

local Softmax = Layer.class("Softmax")

---@param x lumat.Matrix
---@return lumat.Matrix
function Softmax.forward(_, x)
  return lumat.softmax(x)
end

return Softmax
