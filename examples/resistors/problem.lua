--- Reads the three words that state a problem: a series, a target and a count.

-- With all of E12, the terms of an exact fraction stay below 6e18, which fits 64 bits.
local MOST_RESISTORS = 12
local E12_TENTHS = { 10, 12, 15, 18, 22, 27, 33, 39, 47, 56, 68, 82 }
local CONSTANTS = { E = math.exp(1), PI = math.pi, PHI = (1 + math.sqrt(5)) / 2 }

---@class resistors.Problem
---@field resistors integer[] ascending, in units that make them whole
---@field units_per_ohm integer
---@field target number in ohms

---@param text string
---@return integer
local function read_count(text)
  local count = tonumber(text:match("^%d+$"))
  if not count or count < 1 or count > MOST_RESISTORS then
    error(("COUNT must be a whole number from 1 to %d, got %s"):format(MOST_RESISTORS, text), 0)
  end
  return count
end

---@param text string
---@param count integer
---@return integer[]
local function read_series(text, count)
  local resistors = {}
  for k = 1, count do
    resistors[k] = ({ E12 = E12_TENTHS[k], ONE = 1, INT = k, ODD = 2 * k - 1 })[text]
      or error("SERIES must be E12, ONE, INT or ODD, got " .. text, 0)
  end
  return resistors
end

---@param text string
---@param count integer
---@return number
local function read_target(text, count)
  local square = text == "SQRT" and count or tonumber(text:match("^SQRT(.+)"))
  local target = square and math.sqrt(square) or CONSTANTS[text] or tonumber(text)
  if not (target and target >= 0 and target < math.huge) then
    error("TARGET must be a finite number from 0, E, PI, PHI, SQRT or SQRTx, got " .. text, 0)
  end
  return target
end

---@param series string
---@param target string
---@param count string
---@return resistors.Problem
return function(series, target, count)
  local resistors = read_series(series, read_count(count))
  return {
    resistors = resistors,
    units_per_ohm = series == "E12" and 10 or 1,
    target = read_target(target, #resistors),
  }
end
