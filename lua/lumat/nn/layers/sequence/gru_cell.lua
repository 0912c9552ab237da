--- One step of a gated recurrent unit. The gates are stacked as reset, update, new.
local Layer = require "lumat.nn.layer"
local cells = require "lumat.nn.layers.sequence.cells"
local check_input = require "lumat.nn.layers.check_input"
local lumat = require "lumat"

local GRUCell = Layer.class("GRUCell")
GRUCell.settings_text = cells.settings_text

---@param input_size integer
---@param size integer
function GRUCell:init(input_size, size, ...)
  cells.init(self, 3, input_size, size, ...)
end

---@param x lumat.Matrix
---@param h? lumat.Matrix zeros unless given
---@return lumat.Matrix h
function GRUCell:forward(x, h)
  check_input(self, x, self.weight_ih)
  h = cells.state(self, "h", h, x)
  local from_x = lumat.linear(x, self.weight_ih, self.bias_ih)
  local from_h = lumat.linear(h, self.weight_hh, self.bias_hh)
  local reset = (cells.gate(self, from_x, 1) + cells.gate(self, from_h, 1)):sigmoid()
  local update = (cells.gate(self, from_x, 2) + cells.gate(self, from_h, 2)):sigmoid()
  local recalled = lumat.mul_elem(reset, cells.gate(self, from_h, 3))
  local candidate = (cells.gate(self, from_x, 3) + recalled):tanh()
  return candidate + lumat.mul_elem(update, h - candidate)
end

return GRUCell
