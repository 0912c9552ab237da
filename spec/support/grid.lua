-- A matrix in plain Lua, for the inputs and the expected results of specs.
local new_table = require "table.new"
local lumat = require "lumat"
local dtypes = require "spec.support.dtypes"

local Grid = {}
Grid.__index = Grid

-- `values` lists the elements row by row. `scales` holds what the error of an expected value is
-- measured against, where that is not its own magnitude.
function Grid.from_list(nrow, ncol, values)
  return setmetatable({ nrow = nrow, ncol = ncol, values = values, scales = {} }, Grid)
end

-- element(i, j) returns a value, and perhaps its scale.
function Grid.new(nrow, ncol, element)
  local grid = Grid.from_list(nrow, ncol, new_table(nrow * ncol, 0))
  local values, scales = grid.values, grid.scales
  local i, j = 1, 1
  for k = 1, nrow * ncol do
    local value, scale = element(i, j)
    values[k] = value
    if scale then
      scales[k] = scale
    end
    j = j + 1
    if j > ncol then
      i, j = i + 1, 1
    end
  end
  return grid
end

function Grid.full(nrow, ncol, value)
  local values = new_table(nrow * ncol, 0)
  for k = 1, nrow * ncol do
    values[k] = value
  end
  return Grid.from_list(nrow, ncol, values)
end

function Grid.from_rows(rows)
  return Grid.new(#rows, #(rows[1] or {}), function(i, j)
    return rows[i][j]
  end)
end

function Grid.of(matrix)
  local nrow, ncol = matrix:shape()
  local one_row = nrow == 1 and matrix or matrix:clone():reshape(1, nrow * ncol)
  return Grid.from_list(nrow, ncol, one_row:totable()[1]):as(matrix:dtype())
end

function Grid:to_matrix(opts)
  return lumat.matrix(self.values, opts):reshape(self.nrow, self.ncol)
end

-- Marks a grid whose dtype is not that of the operation's other operands.
function Grid:as(dtype)
  self.dtype = dtype
  return self
end

function Grid:round_to(dtype)
  local values, round = self.values, dtypes[dtype].round
  for k = 1, #values do
    values[k] = round(values[k])
  end
  return self
end

function Grid:at(i, j)
  return self.values[(i - 1) * self.ncol + j]
end

-- Repeats a single row or column.
function Grid:broadcast_at(i, j)
  return self:at(math.min(i, self.nrow), math.min(j, self.ncol))
end

local function every_nth(values, first, step, count)
  local list = new_table(count, 0)
  for k = 1, count do
    list[k] = values[first + (k - 1) * step]
  end
  return list
end

function Grid:row(i)
  return every_nth(self.values, (i - 1) * self.ncol + 1, 1, self.ncol)
end

function Grid:col(j)
  return every_nth(self.values, j, self.ncol, self.nrow)
end

function Grid:transposed()
  return Grid.new(self.ncol, self.nrow, function(i, j)
    return self:at(j, i), self.scales[(j - 1) * self.ncol + i]
  end)
end

-- Describes the first element of `actual` that is not as expected, or returns nil. Without a
-- tolerance it must be the nearest number of its dtype. Results that underflow promise no digits.
function Grid:difference(actual, tolerance)
  if self.nrow ~= actual.nrow or self.ncol ~= actual.ncol then
    return ("got %dx%d, expected %dx%d"):format(actual.nrow, actual.ncol, self.nrow, self.ncol)
  end
  local format = dtypes[actual.dtype]
  for k = 1, #self.values do
    local expected, got = self.values[k], actual.values[k]
    local allowed = 0
    if tolerance and math.abs(expected) < math.huge then
      allowed = tolerance * (self.scales[k] or math.abs(expected)) + format.smallest_normal
    end
    local matches = math.abs(got - expected) <= allowed
      or got == format.round(expected)
      or (got ~= got and expected ~= expected)
    if not matches then
      local i, j = math.floor((k - 1) / self.ncol) + 1, (k - 1) % self.ncol + 1
      return ("[%d][%d] is %.17g, expected %.17g ± %.3g"):format(i, j, got, expected, allowed)
    end
  end
end

return Grid
