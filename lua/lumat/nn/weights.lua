--- What the layers with weights share.
local check = require "lumat.check"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local ncol_of = require("lumat.native").matrix_methods.ncol
local placement = require "lumat.placement"

local weights = {}

local makes_placeholders = false

--- Returns build(...), during which the functions below give placeholders and draw nothing.
---@generic T
---@param build fun(...: any): T
---@return T
function weights.as_placeholders(build, ...)
  makes_placeholders = true
  local succeeded, result = pcall(build, ...)
  makes_placeholders = false
  return check.relay(succeeded, result)
end

--- A parameter drawn uniformly within ±1/√fan_in.
---@param nrow integer
---@param ncol integer
---@param fan_in integer
---@param shape? integer[] in a checkpoint
---@return lumat.Matrix
function weights.matrix(nrow, ncol, fan_in, shape)
  local start = makes_placeholders and members.placeholder(nrow, ncol)
    or (2 * lumat.rand(nrow, ncol) - 1) / math.sqrt(fan_in)
  return members.parameter(start, { shape = shape })
end

--- The same for one row, which is saved as a vector.
---@param size integer
---@param fan_in integer
---@return lumat.Matrix
function weights.vector(size, fan_in)
  return weights.matrix(1, size, fan_in, { size })
end

--- A parameter drawn from the standard normal distribution.
---@param nrow integer
---@param ncol integer
---@return lumat.Matrix
function weights.normal(nrow, ncol)
  return members.parameter((makes_placeholders and members.placeholder or lumat.randn)(nrow, ncol))
end

--- A parameter of one row that holds one value throughout, and is saved as a vector.
---@param size integer
---@param value number
---@return lumat.Matrix
function weights.filled(size, value)
  local start = makes_placeholders and members.placeholder(1, size) or lumat.full(1, size, value)
  return members.parameter(start, { dims = 1 })
end

--- Fails unless `x` has as many columns as `weight`. One column must not pass by broadcasting.
---@param layer nn.Class
---@param x lumat.Matrix
---@param weight lumat.Matrix
function weights.check_input(layer, x, weight)
  local is_matrix, ncol = pcall(ncol_of, x)
  if not (is_matrix and ncol == weight:ncol()) then
    check.argument(layer.class_name, "the input", x, check.MATRIX)
    local format = "the input is %s, but the %s weight takes %d columns"
    check.fail(layer.class_name, format, check.shape(x), check.shape(weight), weight:ncol())
  end
end

--- Gives a recurrent cell the weights of so many gates, stacked.
---@param cell nn.Class
---@param gates integer
---@param input_size integer
---@param size integer
function weights.init_cell(cell, gates, input_size, size, ...)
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
function weights.cell_state(cell, name, state, x)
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
function weights.gate(cell, gates, k)
  return gates:cols((k - 1) * cell.size + 1, k * cell.size)
end

return weights
