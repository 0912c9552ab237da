--- Lists of numbers as double columns, which stay on their device.
local lumat = require "lumat"

local DOUBLE = { dtype = "double" }

local columns = {}

---@param matrix lumat.Matrix without gaps
---@return lumat.Matrix its elements, row after row
function columns.flatten(matrix)
  return matrix:reshape(matrix:nrow() * matrix:ncol(), 1)
end

---@param count integer
---@return lumat.Matrix 1 to `count`
function columns.count_to(count)
  return columns.flatten(lumat.arange(1, count, DOUBLE))
end

---@param column lumat.Matrix
---@param times integer
---@return lumat.Matrix each element that many times in succession
function columns.repeated(column, times)
  local repeats = lumat.empty(column:nrow(), times, DOUBLE)
  return columns.flatten(repeats:add(column, lumat.zeros(1, times, DOUBLE)))
end

--- The k-th 1 is where the running count first reaches k.
---@param flags lumat.Matrix of 0 and 1, without gaps
---@return lumat.Matrix positions of the ones, counted row after row
function columns.find(flags)
  local counts = flags:reshape(1, flags:nrow() * flags:ncol()):rowcumsum()
  return lumat.searchsorted(counts, columns.count_to(counts:get(1, counts:ncol()))):to(DOUBLE)
end

return columns
