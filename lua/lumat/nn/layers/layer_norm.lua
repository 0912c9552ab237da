--- Gives each row the mean 0 and the variance 1, then a trained gain and bias for each column.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local check_input = require "lumat.nn.layers.check_input"
local lumat = require "lumat"
local placement = require "lumat.placement"
local weights = require "lumat.nn.weights"

local LayerNorm = Layer.class("LayerNorm")

local OPTIONS = { eps = { check.NOT_NEGATIVE, 1e-5 }, bias = { check.BOOLEAN, true } }

---@param size integer
---@param ... { eps: number?, bias: boolean? }? the options
function LayerNorm:init(size, ...)
  self.size = check.argument("LayerNorm", "the size", size, check.SIZE)
  local opts = check.options("LayerNorm", OPTIONS, ...)
  self.eps = opts.eps
  self.weight = weights.filled(size, 1)
  self.bias = opts.bias and weights.filled(size, 0) or nil
end

---@return string
function LayerNorm:settings_text()
  return tostring(self.size)
end

---@param x lumat.Matrix
---@return lumat.Matrix
function LayerNorm:forward(x)
  check_input(self, x, self.weight)
  local bias = self.bias or lumat.zeros(1, self.size, placement(self.weight))
  return lumat.layer_norm(x, self.weight, bias, self.eps)
end

return LayerNorm
