--- The elements of a storage that a matrix covers.
local locate = require("lumat.native").internal.locate

---@class lumat.Region
---@field storage number
---@field lineage number changed by detach, and inherited by views
---@field first number the number of the first element
---@field stride integer
---@field nrow integer
---@field ncol integer
local Region = {}
Region.__index = Region

--- Nil unless the value is a matrix with elements.
---@param value any
---@return lumat.Region?
function Region.of(value)
  local storage, lineage, first, stride, nrow, ncol = locate(value)
  if not storage then
    return nil
  end
  local region = {
    storage = storage,
    lineage = lineage,
    first = first,
    stride = stride,
    nrow = nrow,
    ncol = ncol,
  }
  return setmetatable(region, Region)
end

--- For a region of the same storage.
---@param other lumat.Region
---@return boolean
function Region:equals(other)
  return self.first == other.first
    and self.stride == other.stride
    and self.nrow == other.nrow
    and self.ncol == other.ncol
end

--- For a region of the same storage. Exact: neighbouring columns do not overlap.
---@param other lumat.Region
---@return boolean
function Region:overlaps(other)
  if self.nrow > other.nrow then
    return other:overlaps(self)
  end
  for i = 0, self.nrow - 1 do
    local start = self.first + i * self.stride - other.first
    local rows_before = math.max(0, math.floor((start - other.ncol) / other.stride) + 1)
    if rows_before < other.nrow and rows_before * other.stride < start + self.ncol then
      return true
    end
  end
  return false
end

--- Beyond the last row and the gap that follows it.
---@return number
function Region:limit()
  return self.first + self.nrow * self.stride
end

--- This region's place in a row that stands for the storage from the element `origin` on.
---@param row lumat.Matrix
---@param origin number
---@return lumat.Matrix
function Region:within(row, origin)
  local span = row:cols(self.first - origin + 1, self:limit() - origin)
  return span:reshape(self.nrow, self.stride):cols(1, self.ncol)
end

return Region
