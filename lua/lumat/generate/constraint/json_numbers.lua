--- The automata of JSON's numbers. Their digits are limited, so that each ends, and is finite.
local automaton = require "lumat.generate.constraint.automaton"

local numbers = {}

local MOST_WHOLE_DIGITS = 19
local INTEGER = ("(|-)(0|[1-9][0-9]{0,%d})"):format(MOST_WHOLE_DIGITS - 1)
local NUMBER = INTEGER .. "(|.[0-9]{1,19})(|[eE](|[+-])[0-9]{1,2})"
-- Numbers with no more digits keep their order as doubles.
local EXACT_DIGITS, EXACT_INTEGERS = 15, 2 ^ 53

--- -1 if the number is below the shape's bounds, 1 if it is above them, and otherwise 0.
---@param shape lumat.Shape
---@param x number
---@return integer
function numbers.compare(shape, x)
  local may_be_rounded = math.abs(x) >= EXACT_INTEGERS
  if x < shape.minimum or x <= shape.exclusiveMinimum or may_be_rounded and x == shape.minimum then
    return -1
  end
  local is_at_bound = may_be_rounded and x == shape.maximum
  return (x > shape.maximum or x >= shape.exclusiveMaximum or is_at_bound) and 1 or 0
end

--- The numbers of one sign that have so many digits before the point.
---@param compare fun(digits: string): integer as numbers.compare, but for magnitudes
---@param whole integer
---@param most integer with those after the point
---@param after lumat.State
---@return lumat.State? state unless none is within the bounds
local function magnitudes(compare, whole, most, after)
  local function filled_up(digits, filler)
    digits = digits .. filler:rep(most - #digits)
    return digits:sub(1, whole) .. "." .. digits:sub(whole + 1)
  end
  -- The state after so many digits, given the one that takes the next.
  local function continued(count, may_end, digit)
    local starts = { count >= whole and may_end and after or nil }
    starts[#starts + 1] = digit and (count == whole and automaton.text(".", digit) or digit)
    return starts[1] and automaton.either(starts)
  end
  local unbounded = { [most] = after }
  for count = most - 1, 1, -1 do
    unbounded[count] = continued(count, true, automaton.pattern("[0-9]", unbounded[count + 1]))
  end
  -- Only digits that a bound shares need states of their own.
  local function following(digits)
    local low, high = compare(filled_up(digits, "0")), compare(filled_up(digits, "9"))
    if low > 0 or high < 0 then
      return nil
    elseif low == 0 and high == 0 and digits ~= "" then
      return unbounded[#digits]
    end
    local state = {}
    for digit = digits == "" and whole > 1 and 1 or 0, 9 do
      state[("0"):byte() + digit] = following(digits .. digit)
    end
    return continued(#digits, low == 0, next(state) and state)
  end
  return following("")
end

---@param shape lumat.Shape
---@return boolean
function numbers.has_bounds(shape)
  return math.max(shape.minimum, shape.exclusiveMinimum) > -math.huge
    or math.min(shape.maximum, shape.exclusiveMaximum) < math.huge
end

---@param shape lumat.Shape
---@param after lumat.State
---@return lumat.State? state unless no number is within the bounds
function numbers.of_shape(shape, after)
  if not numbers.has_bounds(shape) then
    return automaton.pattern(shape.is_integer and INTEGER or NUMBER, after)
  end
  local starts = {}
  for sign = -1, 1, 2 do
    local function compare(digits)
      local magnitude = tonumber(digits)
      return sign < 0 and magnitude == 0 and -1 or sign * numbers.compare(shape, sign * magnitude)
    end
    for whole = 1, MOST_WHOLE_DIGITS do
      local least = whole > 1 and "1" .. ("0"):rep(whole - 1) or "0"
      local most = shape.is_integer and whole or math.max(whole, EXACT_DIGITS)
      local state = compare(least) <= 0 and magnitudes(compare, whole, most, after) or nil
      starts[#starts + 1] = state and automaton.text(sign < 0 and "-" or "", state)
    end
  end
  return starts[1] and automaton.either(starts)
end

return numbers
