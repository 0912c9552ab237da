--- Gives each row the mean 0 and the variance 1, then a trained gain and bias for each column.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local weights = require "lumat.nn.weights"

local LayerNorm = Layer.class("LayerNorm")

---@param size integer
---@param ... { eps: number? }? the options
function LayerNorm:init(size, ...)
  self.size = check.argument("LayerNorm", "the size", size, check.SIZE)
  self.eps = check.options("LayerNorm", { eps = { check.NOT_NEGATIVE, 1e-5 } }, ...).eps
  self.weight = members.parameter(lumat.ones(1, size), { dims = 1 })
  self.bias = members.parameter(lumat.zeros(1, size), { dims = 1 })
end

---@return string
function LayerNorm:settings_text()
  return tostring(self.size)
end

---@param x lumat.Matrix
---@return lumat.Matrix
function LayerNorm:forward(x)
  weights.check_input(self, x, self.weight)
  return lumat.layer_norm(x, self.weight, self.bias, self.eps)
end

return LayerNorm
