--- Lists the subsets of some resistors, and the ways to split each in two.
--- Subsets that differ only in which of several equal resistors they hold count as one.
local lumat = require "lumat"

local DOUBLE = { dtype = "double" }

--- The subsets of one size. A subset is known by its row in the matrices of its level.
---@class resistors.Level
---@field members integer[][] the resistors of each subset
---@field splits resistors.Splits[] by the size of the smaller side, which is called the part

--- A row for each subset and a column for each split. Short rows repeat their last entry.
---@class resistors.Splits
---@field parts lumat.Matrix rows of the part's level
---@field rests lumat.Matrix rows of the rest's level

--- A subset's code is the sum of its resistors' place values: a number with one digit for each
--- distinct resistor, which says how many of those it holds.
---@param resistors integer[]
---@return table<integer, integer> by resistor
local function place_values(resistors)
  local counts, places, place = {}, {}, 1
  for _, resistor in ipairs(resistors) do
    counts[resistor] = (counts[resistor] or 0) + 1
  end
  for _, resistor in ipairs(resistors) do
    if not places[resistor] then
      places[resistor], place = place, place * (counts[resistor] + 1)
    end
  end
  return places
end

---@param resistors integer[]
---@param places table<integer, integer>
---@param largest integer
---@return integer[][] codes of the subsets of each size up to `largest`
local function codes_by_size(resistors, places, largest)
  local codes, seen = { [0] = { 0 } }, {}
  for taken, resistor in ipairs(resistors) do
    for size = math.min(taken, largest), 1, -1 do
      codes[size] = codes[size] or {}
      for _, smaller in ipairs(codes[size - 1]) do
        local code = smaller + places[resistor]
        if not seen[code] then
          seen[code] = true
          table.insert(codes[size], code)
        end
      end
    end
  end
  return codes
end

---@param code integer
---@param resistors integer[]
---@param places table<integer, integer>
---@return integer[] members
local function decode(code, resistors, places)
  local members = {}
  for k = #resistors, 1, -1 do
    if code >= places[resistors[k]] then
      code = code - places[resistors[k]]
      table.insert(members, 1, resistors[k])
    end
  end
  return members
end

---@param rows integer[][]
---@return lumat.Matrix
local function padded(rows)
  local width = 0
  for _, row in ipairs(rows) do
    width = math.max(width, #row)
  end
  for _, row in ipairs(rows) do
    for k = #row + 1, width do
      row[k] = row[k - 1]
    end
  end
  return lumat.matrix(rows, DOUBLE)
end

---@param resistors integer[] in ascending order
---@return resistors.Level[] levels by size
return function(resistors)
  local places = place_values(resistors)
  local levels, row_of = {}, {}
  for size, codes in ipairs(codes_by_size(resistors, places, #resistors)) do
    local level, part_codes = { members = {}, splits = {} }, {}
    for row, code in ipairs(codes) do
      row_of[code] = row
      level.members[row] = decode(code, resistors, places)
      part_codes[row] = codes_by_size(level.members[row], places, math.floor(size / 2))
    end

    for part_size = 1, size / 2 do
      local parts, rests = {}, {}
      for row, code in ipairs(codes) do
        parts[row], rests[row] = {}, {}
        for _, part in ipairs(part_codes[row][part_size]) do
          if 2 * part_size < size or 2 * part <= code then -- equal halves in one order only
            table.insert(parts[row], row_of[part])
            table.insert(rests[row], row_of[code - part])
          end
        end
      end
      level.splits[part_size] = { parts = padded(parts), rests = padded(rests) }
    end
    levels[size] = level
  end
  return levels
end
