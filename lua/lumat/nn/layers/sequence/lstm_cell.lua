--- One step of a long short-term memory. The gates are stacked as input, forget, cell, output.
local Layer = require "lumat.nn.layer"
local cells = require "lumat.nn.layers.sequence.cells"
local check_input = require "lumat.nn.layers.check_input"
local lumat = require "lumat"

local LSTMCell = Layer.class("LSTMCell")
LSTMCell.settings_text = cells.settings_text

---@param input_size integer
---@param size integer
function LSTMCell:init(input_size, size, ...)
  cells.init(self, 4, input_size, size, ...)
end

---@param x lumat.Matrix
---@param h? lumat.Matrix zeros unless given
---@param c? lumat.Matrix zeros unless given
---@return lumat.Matrix h
---@return lumat.Matrix c
function LSTMCell:forward(x, h, c)
  check_input(self, x, self.weight_ih)
  h, c = cells.state(self, "h", h, x), cells.state(self, "c", c, x)
  local gates = lumat.linear(x, self.weight_ih, self.bias_ih + self.bias_hh)
    + lumat.linear(h, self.weight_hh)
  local input = cells.gate(self, gates, 1):sigmoid()
  local forget = cells.gate(self, gates, 2):sigmoid()
  local candidate = cells.gate(self, gates, 3):tanh()
  local output = cells.gate(self, gates, 4):sigmoid()
  local memory = lumat.mul_elem(forget, c) + lumat.mul_elem(input, candidate)
  return lumat.mul_elem(output, memory:tanh()), memory
end

return LSTMCell
