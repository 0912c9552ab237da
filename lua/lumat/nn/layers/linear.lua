--- x·weightᵀ + bias, with a weight of out×in.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local check_input = require "lumat.nn.layers.check_input"
local lumat = require "lumat"
local weights = require "lumat.nn.weights"

local Linear = Layer.class("Linear")
Linear.can_be_compact = true

---@param input_size integer
---@param output_size integer
---@param ... { bias: boolean? }? the options
function Linear:init(input_size, output_size, ...)
  self.input_size = check.argument("Linear", "the input size", input_size, check.SIZE)
  self.output_size = check.argument("Linear", "the output size", output_size, check.SIZE)
  local opts = check.options("Linear", { bias = { check.BOOLEAN, true } }, ...)
  self.weight = weights.matrix(output_size, input_size, input_size)
  self.bias = opts.bias and weights.vector(output_size, input_size) or nil
end

---@return string
function Linear:settings_text()
  return ("%d, %d"):format(self.input_size, self.output_size)
end

---@param x lumat.Matrix
---@return lumat.Matrix
function Linear:forward(x)
  check_input(self, x, self.weight)
  return lumat.linear(x, self.weight, self.bias)
end

return Linear
