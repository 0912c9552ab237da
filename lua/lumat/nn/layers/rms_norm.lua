--- Divides each row by its root mean square, then applies a trained gain for each column.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local check_input = require "lumat.nn.layers.check_input"
local lumat = require "lumat"
local weights = require "lumat.nn.weights"

local RMSNorm = Layer.class("RMSNorm")

---@param size integer
---@param ... { eps: number? }? the options
function RMSNorm:init(size, ...)
  self.size = check.argument("RMSNorm", "the size", size, check.SIZE)
  self.eps = check.options("RMSNorm", { eps = { check.NOT_NEGATIVE, 1e-6 } }, ...).eps
  self.weight = weights.filled(size, 1)
end

---@return string
function RMSNorm:settings_text()
  return tostring(self.size)
end

---@param x lumat.Matrix
---@return lumat.Matrix
function RMSNorm:forward(x)
  check_input(self, x, self.weight)
  return lumat.rms_norm(x, self.weight, self.eps)
end

return RMSNorm
