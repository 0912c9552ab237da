--- max(x, 0)
local Layer = require "lumat.nn.layer"
local lumat = require "lumat"

local ReLU = Layer.class("ReLU")

---@param x lumat.Matrix
---@return lumat.Matrix
function ReLU.forward(_, x)
  return lumat.relu(x)
end

return ReLU
