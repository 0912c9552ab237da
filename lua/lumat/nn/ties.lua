--- Tied weights: one matrix that a layer holds under several names.
local check = require "lumat.check"
local dtypes = require "lumat.dtypes"
local locate = require("lumat.native").internal.locate
local lumat = require "lumat"

local ties = {}

local COMPARED_AT_ONCE = 2 ^ 16

--- Puts together the entries that are the same elements, under one handle or several.
---@param entries nn.Entry[]
---@return nn.Entry[][]
function ties.groups(entries)
  local groups, by_view = {}, {}
  for _, entry in ipairs(entries) do
    local storage, _, first, stride = locate(entry.matrix)
    local view = storage
        and ("%s %d %d %d"):format(check.shape(entry.matrix), storage, first, stride)
      or entry.matrix
    if not by_view[view] then
      by_view[view] = {}
      groups[#groups + 1] = by_view[view]
    end
    table.insert(by_view[view], entry)
  end
  return groups
end

---@param rows lumat.Matrix a view, which is used up
---@return lumat.Matrix
local function comparable(rows)
  if dtypes.kind(rows:dtype()) ~= "compact" then
    return rows
  end
  local floats = rows:to { dtype = "float" }
  rows:free()
  return floats
end

--- NaN equals NaN here. It goes by blocks of rows, so that the temporaries stay small.
---@param a lumat.Matrix
---@param b lumat.Matrix
---@return boolean
function ties.are_equal(a, b)
  local nrow, ncol = a:shape()
  local step = math.ceil(COMPARED_AT_ONCE / math.max(ncol, 1))
  for first = 1, ncol > 0 and nrow or 0, step do
    local last = math.min(first + step - 1, nrow)
    local x, y = comparable(a:rows(first, last)), comparable(b:rows(first, last))
    local differs = lumat.where(lumat.eq(x, x), lumat.ne(x, y), lumat.eq(y, y)):max() ~= 0
    x:free() -- or the views would keep a and b alive until a collection
    y:free()
    if differs then
      return false
    end
  end
  return true
end

return ties
