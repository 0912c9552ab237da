--- Reads the three words that state a problem: a series, a target and a count.

-- The terms of an exact fraction must fit 64 bits. They stay below 6e18 with all of E12.
local MOST_RESISTORS = { E12 = 12, ONE = 15, INT = 15, ODD = 15 }
local E12_TENTHS = { 10, 12, 15, 18, 22, 27, 33, 39, 47, 56, 68, 82 }
local CONSTANTS = { E = math.exp(1), PI = math.pi, PHI = (1 + math.sqrt(5)) / 2 }

---@class resistors.Problem
---@field resistors integer[] ascending, in units that make them whole
---@field units_per_ohm integer
---@field target number in ohms

---@param text string
---@param most integer
---@return integer
local function read_count(text, most)
  local count = tonumber(text:match("^%d+$"))
  if not count or count < 1 or count > most then
    error(("COUNT must be a whole number from 1 to %d, got %s"):format(most, text), 0)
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
  local most = MOST_RESISTORS[series]
    or error("SERIES must be E12, ONE, INT or ODD, got " .. series, 0)
  local resistors = read_series(series, read_count(count, most))
  return {
    resistors = resistors,
    units_per_ohm = series == "E12" and 10 or 1,
    target = read_target(target, #resistors),
  }
end
