--- What GRUCell and LSTMCell share.
local check = require "lumat.check"
local lumat = require "lumat"
local placement = require "lumat.placement"
local weights = require "lumat.nn.weights"

local cells = {}

--- Gives a recurrent cell the weights of so many gates, stacked.
---@param cell nn.Class
---@param gates integer
---@param input_size integer
---@param size integer
function cells.init(cell, gates, input_size, size, ...)
  cell.input_size = check.argument(cell.class_name, "the input size", input_size, check.SIZE)
  cell.size = check.argument(cell.class_name, "the hidden size", size, check.SIZE)
  check.no_more(cell.class_name, ...)
  cell.weight_ih = weights.matrix(gates * size, input_size, size)
  cell.weight_hh = weights.matrix(gates * size, size, size)
  cell.bias_ih = weights.vector(gates * size, size)
  cell.bias_hh = weights.vector(gates * size, size)
end

--- A cell's state for the input `x`: the given one, or zeros.
---@param cell nn.Class
---@param name string
---@param state? lumat.Matrix
---@param x lumat.Matrix
---@return lumat.Matrix
function cells.state(cell, name, state, x)
  if state == nil then
    return lumat.zeros(x:nrow(), cell.size, placement(x))
  end
  check.argument(cell.class_name, name, state, check.MATRIX)
  if state:nrow() ~= x:nrow() or state:ncol() ~= cell.size then
    local format = "%s is %s, but must be %dx%d for the %s input"
    check.fail(
      cell.class_name,
      format,
      name,
      check.shape(state),
      x:nrow(),
      cell.size,
      check.shape(x)
    )
  end
  return state
end

--- The columns of gate number `k`.
---@param cell nn.Class
---@param gates lumat.Matrix
---@param k integer
---@return lumat.Matrix
function cells.gate(cell, gates, k)
  return gates:cols((k - 1) * cell.size + 1, k * cell.size)
end

---@param cell nn.Class
---@return string
function cells.settings_text(cell)
  return ("%d, %d"):format(cell.input_size, cell.size)
end

return cells
