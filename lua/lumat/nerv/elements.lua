--- The methods that describe a nerv matrix, and read and write its elements.
local check = require "lumat.nerv.check"
local core = require "lumat.native"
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
  return object.is_vector(self) and 1 or 2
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
  k = check.to_integer(k)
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
  self.matrix:set(row, column, check.to_number(value))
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

local elements = { methods = Matrix }

---@param key any
---@return boolean
function elements.is_index(key)
  return type(key) == "number" or type(key) == "string" and key:find("^%d+$") ~= nil
end

---@param self nerv.Matrix
---@param index integer
---@return nerv.Matrix|number
function elements.at_index(self, index)
  if object.is_vector(self) then
    return Matrix.get_elem(self, index)
  end
  local row = check.index(check.to_integer(index), self.matrix:nrow(), "row")
  return object.wrap(self.class, self.matrix:row(row), true)
end

---@param self nerv.Matrix
---@param key any
---@param value any
function elements.assign(self, key, value)
  if not elements.is_index(key) then
    rawset(self, key, value)
  elseif object.is_vector(self) then
    Matrix.set_elem(self, key, value)
  else
    check.fail("cannot assign to row %s; use m[i][j] = value or m[i]:copy_from(source)", key)
  end
end

return elements
