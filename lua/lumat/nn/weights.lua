--- A layer's initial weights.
local check = require "lumat.check"
local lumat = require "lumat"
local members = require "lumat.nn.members"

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

return weights
