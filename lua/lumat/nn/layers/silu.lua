--- x·sigmoid(x)
local Layer = require "lumat.nn.layer"
local lumat = require "lumat"

local SiLU = Layer.class("SiLU")

---@param x lumat.Matrix
---@return lumat.Matrix
function SiLU.forward(_, x)
  return lumat.silu(x)
end

return SiLU
