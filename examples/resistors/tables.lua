--- The resistances that subsets can have: the range of each, and for small subsets every value.
local columns = require "resistors.columns"
local lumat = require "lumat"
local network = require "resistors.network"

local DOUBLE = { dtype = "double" }

-- The limit on a size's subsets times the values that a subset one smaller has. One more resistor
-- gives about twelve times as many values.
local MOST_TO_GROW = 2 ^ 20

--- Relative differences up to ROUNDING come from the order of the arithmetic.
local tables = { ROUNDING = 2 ^ -48 }

--- For the subsets of one size, a row to each. Large subsets have only the first two fields.
---@class resistors.Table
---@field least lumat.Matrix all in parallel
---@field greatest lumat.Matrix all in series
---@field values? lumat.Matrix distinct and ascending, then the greatest again to fill the row
---@field previous? lumat.Matrix `values` moved one place to the right
---@field keys? lumat.Matrix of `values`, as one ascending row

local in_parallel = lumat.kernel(network.parallel)

--- The keys of row r lie between r and r + 1, so that one search serves all the subsets. With
--- 4096 rows they still resolve 5e-13 of `greatest`.
local key_of = lumat.kernel(function(value, row, greatest)
  return row + value / greatest
end)

---@param values lumat.Matrix
---@return lumat.Matrix
local function moved_right(values)
  return lumat.concat_cols { values:col(1), values:cols(1, values:ncol() - 1) }
end

---@param values lumat.Matrix
---@return lumat.Matrix
local function sorted_distinct(values)
  values = values:rowsort()
  local is_new = lumat.gt(values, moved_right(values) * (1 + tables.ROUNDING))
  is_new:col(1):fill(1)
  values:where(is_new, values, values:rowmax())
  return values:rowsort():cols(1, is_new:rowsum():max()):clone()
end

--- Every value of some subsets, a row to each: from their table, or else by joining every value of
--- each part to every value of its rest, in both ways.
---@param levels resistors.Level[]
---@param built resistors.Table[] by size
---@param size integer
---@param subsets lumat.Matrix a column
---@return lumat.Matrix
function tables.values_of(levels, built, size, subsets)
  if built[size] and built[size].values then
    return built[size].values:take_rows(subsets)
  elseif size == 1 then
    return lumat.matrix(levels[1].members, DOUBLE):take_rows(subsets)
  end
  local joined = {}
  for part_size, splits in ipairs(levels[size].splits) do
    local function values_of(side, side_size)
      return tables.values_of(levels, built, side_size, columns.flatten(side:take_rows(subsets)))
    end
    local parts, rests =
      values_of(splits.parts, part_size), values_of(splits.rests, size - part_size)
    rests = rests:take_rows(columns.repeated(columns.count_to(rests:nrow()), parts:ncol()))
    local count = subsets:nrow()
    local width = rests:nrow() * rests:ncol() / count
    table.insert(joined, (columns.flatten(parts) + rests):reshape(count, width))
    table.insert(joined, in_parallel(columns.flatten(parts), rests):reshape(count, width))
  end
  return sorted_distinct(lumat.concat_cols(joined))
end

---@param values lumat.Matrix from `values_of`
---@return resistors.Table
function tables.full(values)
  local greatest = values:rowmax()
  local keys = key_of(values, columns.count_to(values:nrow()), greatest)
  return {
    least = values:rowmin(),
    greatest = greatest,
    values = values,
    previous = moved_right(values),
    keys = keys:reshape(1, keys:nrow() * keys:ncol()),
  }
end

--- Subsets of up to half the resistors, rounded up, get all their values while these fit in memory.
---@param levels resistors.Level[]
---@param largest? integer another limit on their size than half
---@return resistors.Table[] by size
function tables.build(levels, largest)
  local built = {}
  for size, level in ipairs(levels) do
    local smaller = size > 1 and built[size - 1].values
    local fits = size == 1 or smaller and #level.members * smaller:ncol() <= MOST_TO_GROW
    if fits and size <= (largest or math.ceil(#levels / 2)) then
      local subsets = columns.count_to(#level.members)
      built[size] = tables.full(tables.values_of(levels, built, size, subsets))
    else
      local members = lumat.matrix(level.members, DOUBLE)
      built[size] = { least = 1 / (1 / members):rowsum(), greatest = members:rowsum() }
    end
  end
  return built
end

--- The values on both sides of each target.
---@param full resistors.Table
---@param rows lumat.Matrix a column: the subset for each row of `targets`
---@param targets lumat.Matrix each within the range of its subset
---@return lumat.Matrix below, lumat.Matrix above
function tables.neighbours(full, rows, targets)
  local keys = key_of(targets, rows, full.greatest:take_rows(rows))
  local positions = columns.flatten(lumat.searchsorted(full.keys, keys))
  return columns.flatten(full.previous):take_rows(positions):reshape(targets:shape()),
    columns.flatten(full.values):take_rows(positions):reshape(targets:shape())
end

return tables
