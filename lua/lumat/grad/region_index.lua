--- A set of regions that finds an overlap without looking at them all.
---
--- A storage is seen as a plane as wide as a stride, in which a region is a rectangle. Regions of
--- one stride and about one size share a grid with cells of that size, so a search visits few
--- cells. Regions without gaps lie in a plane of one endless row.

---@alias lumat.IndexEntry { region: lumat.Region, value: any }

---@class lumat.Grid
---@field stride number
---@field height number of a cell; a power of two
---@field width number
---@field entries lumat.IndexEntry[]
---@field cells table<number, lumat.IndexEntry[]>

---@class lumat.RegionIndex
---@field entries table<number, lumat.IndexEntry[]> by storage
---@field grids table<number, table<string, lumat.Grid>> by storage, for those with many regions
local RegionIndex = {}
RegionIndex.__index = RegionIndex

local MOST_WITHOUT_GRIDS = 16
local ENDLESS = 2 ^ 53
local floor = math.floor

---@return lumat.RegionIndex
function RegionIndex.new()
  return setmetatable({ entries = {}, grids = {} }, RegionIndex)
end

--- A rectangle that covers the region in a plane of that stride.
---@param region lumat.Region
---@param stride number
---@return number top, number left, number bottom, number right
local function bounds(region, stride)
  local last = region.first + (region.nrow - 1) * region.stride + region.ncol - 1
  local top, bottom = floor(region.first / stride), floor(last / stride)
  local left, right = region.first % stride, last % stride
  if top == bottom or region.stride == stride and left + region.ncol <= stride then
    return top, left, bottom, right
  end
  return top, 0, bottom, stride - 1
end

--- Two cells may get one key, which costs only time.
---@param row number
---@param col number
---@return number
local function cell_key(row, col)
  return row % 2 ^ 26 * 2 ^ 26 + col % 2 ^ 26
end

--- The grid for regions like this one, and the cell of its first element.
---@param grids table<string, lumat.Grid>
---@param region lumat.Region
---@return lumat.Grid, lumat.IndexEntry[]
local function place_of(grids, region)
  local stride = region.stride == region.ncol and ENDLESS or region.stride
  local top, left, bottom, right = bounds(region, stride)
  local height = 2 ^ select(2, math.frexp(bottom - top))
  local width = 2 ^ select(2, math.frexp(right - left))
  local name = ("%d %d %d"):format(stride, height, width)
  local grid = grids[name]
    or { stride = stride, height = height, width = width, entries = {}, cells = {} }
  local key = cell_key(floor(top / height), floor(left / width))
  grids[name], grid.cells[key] = grid, grid.cells[key] or {}
  return grid, grid.cells[key]
end

---@param entries? lumat.IndexEntry[]
---@param region lumat.Region
---@param relation "equals"|"overlaps"
---@return any
local function find(entries, region, relation)
  for k = 1, entries and #entries or 0 do
    ---@cast entries -?
    if region[relation](region, entries[k].region) then
      return entries[k].value
    end
  end
end

---@param grid lumat.Grid
---@param region lumat.Region
---@return any
local function find_in_grid(grid, region)
  local top, left, bottom, right = bounds(region, grid.stride)
  -- A region may reach into this one from the cell before.
  top, bottom = floor(top / grid.height), floor(bottom / grid.height)
  left, right = floor(left / grid.width), floor(right / grid.width)
  top, left = top - (grid.height > 1 and 1 or 0), left - (grid.width > 1 and 1 or 0)
  if (bottom - top + 1) * (right - left + 1) > #grid.entries then
    return find(grid.entries, region, "overlaps")
  end
  for row = top, bottom do
    for col = left, right do
      local value = find(grid.cells[cell_key(row, col)], region, "overlaps")
      if value ~= nil then
        return value
      end
    end
  end
end

---@param region lumat.Region
---@param value any not nil
function RegionIndex:add(region, value)
  local entries = self.entries[region.storage] or {}
  self.entries[region.storage], entries[#entries + 1] = entries, { region = region, value = value }
  if #entries <= MOST_WITHOUT_GRIDS then
    return
  end
  local grids = self.grids[region.storage]
  local first_new = grids and #entries or 1
  grids = grids or {}
  self.grids[region.storage] = grids
  for k = first_new, #entries do
    local grid, cell = place_of(grids, entries[k].region)
    grid.entries[#grid.entries + 1], cell[#cell + 1] = entries[k], entries[k]
  end
end

--- The value of the first region that was added for this one's storage, or nil.
---@param region lumat.Region
---@return any
function RegionIndex:first_of_storage(region)
  local entries = self.entries[region.storage]
  return entries and entries[1].value
end

--- The value of the same region, or nil.
---@param region lumat.Region
---@return any
function RegionIndex:at(region)
  local grids = self.grids[region.storage]
  local entries = grids and select(2, place_of(grids, region)) or self.entries[region.storage]
  return find(entries, region, "equals")
end

--- The value of a region that has an element in common with this one, or nil.
---@param region lumat.Region
---@return any
function RegionIndex:overlapping(region)
  local grids = self.grids[region.storage]
  if not grids then
    return find(self.entries[region.storage], region, "overlaps")
  end
  for _, grid in pairs(grids) do
    local value = find_in_grid(grid, region)
    if value ~= nil then
      return value
    end
  end
end

return RegionIndex
