--- One step of a long short-term memory. The gates are stacked as input, forget, cell, output.
local Layer = require "lumat.nn.layer"
local lumat = require "lumat"
local weights = require "lumat.nn.weights"

local LSTMCell = Layer.class("LSTMCell")

---@param input_size integer
---@param size integer
function LSTMCell:init(input_size, size, ...)
  weights.init_cell(self, 4, input_size, size, ...)
end

---@return string
function LSTMCell:settings_text()
  return ("%d, %d"):format(self.input_size, self.size)
end

---@param x lumat.Matrix
---@param h? lumat.Matrix zeros unless given
---@param c? lumat.Matrix zeros unless given
---@return lumat.Matrix h
---@return lumat.Matrix c
function LSTMCell:forward(x, h, c)
  weights.check_input(self, x, self.weight_ih)
  h, c = weights.cell_state(self, "h", h, x), weights.cell_state(self, "c", c, x)
  local gates = lumat.linear(x, self.weight_ih, self.bias_ih + self.bias_hh)
    + lumat.linear(h, self.weight_hh)
  local input = weights.gate(self, gates, 1):sigmoid()
  local forget = weights.gate(self, gates, 2):sigmoid()
  local candidate = weights.gate(self, gates, 3):tanh()
  local output = weights.gate(self, gates, 4):sigmoid()
  local memory = lumat.mul_elem(forget, c) + lumat.mul_elem(input, candidate)
  return lumat.mul_elem(output, memory:tanh()), memory
end

return LSTMCell
