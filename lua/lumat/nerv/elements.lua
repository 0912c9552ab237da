--- The methods that describe a nerv matrix, and read and write its elements.
local check = require "lumat.nerv.check"
local core = require "lumat.native"
local lumat = require "lumat"
local object = require "lumat.nerv.object"

---@class nerv.Matrix
local Matrix = {}

---@return integer
function Matrix:nrow()
  return self.matrix:nrow()
end

---@return integer
function Matrix:ncol()
  return self.matrix:ncol()
end

---@return 1|2
function Matrix:dim()
  return self.is_row and 1 or 2
end

--- The number of handles on the storage, among them rows that await the collector.
---@return integer
function Matrix:get_dataref_value()
  return core.internal.holders(self.matrix)
end

---@param matrix lumat.Matrix
---@param k integer counted from 0, row after row
---@return integer row
---@return integer column
local function locate(matrix, k)
  local nrow, ncol = matrix:shape()
  check.index(k, nrow * ncol, "element")
  return math.floor(k / ncol) + 1, k % ncol + 1
end

---@param k integer
---@return number
function Matrix:get_elem(k)
  return self.matrix:get(locate(self.matrix, k))
end

---@param k integer
---@param value number
function Matrix:set_elem(k, value)
  local row, column = locate(self.matrix, k)
  self.matrix:set(row, column, value)
end

--- Collects the values on the CPU first: a GPU gets one transfer, and an error changes nothing.
---@param f fun(i: integer, j: integer): number on a row, f(j)
function Matrix:generate(f)
  if type(f) ~= "function" then
    check.fail("f must be a function, got %s", check.describe(f))
  end
  local nrow, ncol = self.matrix:shape()
  local values = lumat.empty(nrow, ncol, self.class.host.placement)
  local of_column = f --[[@as fun(j: integer): number]]
  for i = 0, ncol > 0 and nrow - 1 or -1 do
    for j = 0, ncol - 1 do
      if self.is_row then
        values:set(1, j + 1, (of_column(j)))
      else
        values:set(i + 1, j + 1, (f(i, j)))
      end
    end
  end
  self.matrix:copy(values)
end

---@return string
function Matrix:tostring()
  local lines = self.matrix:totable() --[[@as table]]
  for i, row in ipairs(lines) do
    for j, value in ipairs(row) do
      row[j] = self.fmt:format(value)
    end
    lines[i] = table.concat(row)
  end
  lines[#lines + 1] = ("[%s %d x %d]"):format(self.class.__typename, self.matrix:shape())
  return table.concat(lines, "\n")
end

local metamethods = { __tostring = Matrix.tostring }

---@param self nerv.Matrix
---@param index integer
---@return nerv.Matrix|number
function metamethods.__index(self, index)
  if self.is_row then
    return Matrix.get_elem(self, index)
  end
  local row = check.index(index, self.matrix:nrow(), "row")
  return object.wrap(self.class, self.matrix:row(row), true)
end

---@param self nerv.Matrix
---@param key any
---@param value any
function metamethods.__newindex(self, key, value)
  if type(key) ~= "number" then
    rawset(self, key, value)
  elseif self.is_row then
    Matrix.set_elem(self, key, value)
  else
    check.fail("cannot assign to row %s; use m[i][j] = value or m[i]:copy_from(source)", key)
  end
end

return { methods = Matrix, metamethods = metamethods }
