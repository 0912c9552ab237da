--- One step of a gated recurrent unit. The gates are stacked as reset, update, new.
local Layer = require "lumat.nn.layer"
local lumat = require "lumat"
local weights = require "lumat.nn.weights"

local GRUCell = Layer.class("GRUCell")

---@param input_size integer
---@param size integer
function GRUCell:init(input_size, size, ...)
  weights.init_cell(self, 3, input_size, size, ...)
end

---@return string
function GRUCell:settings_text()
  return ("%d, %d"):format(self.input_size, self.size)
end

---@param x lumat.Matrix
---@param h? lumat.Matrix zeros unless given
---@return lumat.Matrix h
function GRUCell:forward(x, h)
  weights.check_input(self, x, self.weight_ih)
  h = weights.cell_state(self, "h", h, x)
  local from_x = lumat.linear(x, self.weight_ih, self.bias_ih)
  local from_h = lumat.linear(h, self.weight_hh, self.bias_hh)
  local reset = (weights.gate(self, from_x, 1) + weights.gate(self, from_h, 1)):sigmoid()
  local update = (weights.gate(self, from_x, 2) + weights.gate(self, from_h, 2)):sigmoid()
  local recalled = lumat.mul_elem(reset, weights.gate(self, from_h, 3))
  local candidate = (weights.gate(self, from_x, 3) + recalled):tanh()
  return candidate + lumat.mul_elem(update, h - candidate)
end

return GRUCell
