--- The resistances that subsets can have: the range of each, and for small subsets every value.
local columns = require "resistors.columns"
local lumat = require "lumat"
local network = require "resistors.network"

local DOUBLE = { dtype = "double" }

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

--- The keys of row r lie between r and r + 1, so that one search serves all the subsets. They
--- resolve 1.1e-13 of `greatest`, and the four series have no values closer than 1.7e-12 of it.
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

--- Joins every value of each part to every value of its rest, in both ways.
---@param level resistors.Level
---@param smaller resistors.Table[] the tables of all smaller sizes
---@return lumat.Matrix
local function all_values(level, smaller)
  local size, subset_count = #smaller + 1, #level.members
  if size == 1 then
    return lumat.matrix(level.members, DOUBLE)
  end
  local joined = {}
  for part_size, splits in ipairs(level.splits) do
    local parts = smaller[part_size].values:take_rows(columns.flatten(splits.parts))
    local rest_rows = columns.repeated(columns.flatten(splits.rests), parts:ncol())
    local rests = smaller[size - part_size].values:take_rows(rest_rows)
    local width = rests:nrow() * rests:ncol() / subset_count
    table.insert(joined, (columns.flatten(parts) + rests):reshape(subset_count, width))
    table.insert(joined, in_parallel(columns.flatten(parts), rests):reshape(subset_count, width))
  end
  return lumat.concat_cols(joined)
end

---@param values lumat.Matrix
---@return resistors.Table
local function full_table(values)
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

--- Subsets of up to half the resistors, rounded up, get all their values.
---@param levels resistors.Level[]
---@return resistors.Table[] by size
function tables.build(levels)
  local built = {}
  for size, level in ipairs(levels) do
    if size <= math.ceil(#levels / 2) then
      built[size] = full_table(sorted_distinct(all_values(level, built)))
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
