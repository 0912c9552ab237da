--- The time in seconds, once every device has finished its work.
local ffi = require "ffi"
local lumat = require "lumat"

ffi.cdef "int clock_gettime(int clock, long* seconds_and_nanoseconds);"
local CLOCK_MONOTONIC = 1
local clock = ffi.new("long[2]") --[[@as integer[] ]]

---@return number
return function()
  lumat.sync()
  ffi.C.clock_gettime(CLOCK_MONOTONIC, clock)
  return tonumber(clock[0]) + tonumber(clock[1]) * 1e-9
end
