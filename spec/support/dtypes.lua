-- The number formats, seen from Lua's doubles.
local ffi = require "ffi"

local a_float = ffi.new("float[1]")

local function round_to_float(x)
  a_float[0] = x
  return a_float[0]
end

local function unchanged(x)
  return x
end

return {
  float = {
    round = round_to_float,
    epsilon = 2 ^ -23,
    smallest = 2 ^ -149,
    smallest_normal = 2 ^ -126,
    largest = (2 - 2 ^ -23) * 2 ^ 127,
  },
  double = {
    round = unchanged,
    epsilon = 2 ^ -52,
    smallest = math.ldexp(1, -1074),
    smallest_normal = 2 ^ -1022,
    largest = (2 - 2 ^ -52) * 2 ^ 1023,
  },
  int = { round = unchanged, smallest_normal = 0 },
}
