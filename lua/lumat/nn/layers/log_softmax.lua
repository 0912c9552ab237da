--- Turns each row into the logarithms of probabilities.
local Layer = require "lumat.nn.layer"
local lumat = require "lumat"

local LogSoftmax = Layer.class("LogSoftmax")

---@param x lumat.Matrix
---@return lumat.Matrix
function LogSoftmax.forward(_, x)
  return lumat.logsoftmax(x)
end

return LogSoftmax
