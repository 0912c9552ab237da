--- Batches of goals. A goal asks a subset of the resistors for a target resistance.
---
--- The subset sits inside a larger network whose other resistors are already placed. If it has the
--- resistance x, that network misses its own target by (x - target) / (offset + slope x): series
--- and parallel joints both keep this form. So goals of any depth have costs that compare.
local lumat = require "lumat"
local network = require "resistors.network"

local fn = lumat.fn
local DOUBLE = { dtype = "double" }

--- Columns, with a row for each goal.
---@class resistors.Goals
---@field subset lumat.Matrix
---@field target lumat.Matrix
---@field offset lumat.Matrix
---@field slope lumat.Matrix

local goals = {}

---@generic T: lumat.Element
---@param x T
---@param target T
---@param offset T
---@param slope T
---@return T
local function miss(x, target, offset, slope)
  return (x - target) / (offset + slope * x)
end

--- The cost of the better way to join a part and a rest.
goals.join_cost = lumat.kernel(function(part, rest, target, offset, slope)
  return fn.minimum(
    fn.abs(miss(part + rest, target, offset, slope)),
    fn.abs(miss(network.parallel(part, rest), target, offset, slope))
  )
end)

--- Only a series joint can raise a part to its target, and only a parallel one can lower it. The
--- result is limited to the rest's range, which also takes care of a part that equals the target.
goals.rest_target = lumat.kernel(function(part, target, least, greatest)
  local wanted = fn.where(fn.lt(part, target), target - part, target * part / (part - target))
  return fn.minimum(fn.maximum(wanted, least), greatest)
end)

local rest_offset = lumat.kernel(function(part, target, offset, slope)
  return fn.where(fn.lt(part, target), offset + slope * part, offset * part / (part - target))
end)

local rest_slope = lumat.kernel(function(part, target, offset, slope)
  return fn.where(fn.lt(part, target), slope, (offset + slope * part) / (part - target))
end)

--- Goals for whole networks.
---@param subsets lumat.Matrix
---@param target number
---@return resistors.Goals
function goals.whole(subsets, target)
  local count = subsets:nrow()
  return {
    subset = subsets,
    target = lumat.full(count, 1, target, DOUBLE),
    offset = lumat.ones(count, 1, DOUBLE),
    slope = lumat.zeros(count, 1, DOUBLE),
  }
end

--- Calls a function on each column.
---@param batch resistors.Goals
---@param change fun(column: lumat.Matrix, ...: any): lumat.Matrix
---@return resistors.Goals
function goals.map(batch, change, ...)
  return {
    subset = change(batch.subset, ...),
    target = change(batch.target, ...),
    offset = change(batch.offset, ...),
    slope = change(batch.slope, ...),
  }
end

--- What is left of each goal once a part is in place.
---@param batch resistors.Goals
---@param parts lumat.Matrix their resistances
---@param rests lumat.Matrix subsets
---@param targets lumat.Matrix from `rest_target`
---@return resistors.Goals
function goals.for_rests(batch, parts, rests, targets)
  return {
    subset = rests,
    target = targets,
    offset = rest_offset(parts, batch.target, batch.offset, batch.slope),
    slope = rest_slope(parts, batch.target, batch.offset, batch.slope),
  }
end

--- Which joint `join_cost` found better for one goal.
---@param batch resistors.Goals
---@param row integer
---@param part number
---@param rest number
---@return "+"|"|"
function goals.better_joint(batch, row, part, rest)
  local function cost(x)
    return math.abs(miss(x, batch.target[row][1], batch.offset[row][1], batch.slope[row][1]))
  end
  return cost(part + rest) <= cost(network.parallel(part, rest)) and "+" or "|"
end

return goals
