--- The calls and seconds of each computing method, for print_profile and clear_profile.
local check = require "lumat.check"
local ffi = require "ffi"

ffi.cdef 'int lumat_clock_gettime(int clock, int64_t* time) asm("clock_gettime");'
local CLOCK_MONOTONIC = 1
local time = ffi.new("int64_t[2]")

local profile = {}

---@type table<string, { calls: integer, seconds: number }>
local totals = {}

---@return number seconds
local function now()
  ffi.C.lumat_clock_gettime(CLOCK_MONOTONIC, time)
  return tonumber(time[0]) + 1e-9 * tonumber(time[1])
end

---@param name string
---@param start number
---@return any ... the further arguments
local function record(name, start, ...)
  local total = totals[name] or { calls = 0, seconds = 0 }
  total.calls, total.seconds = total.calls + 1, total.seconds + now() - start
  totals[name] = total
  return ...
end

--- The same methods, each of which adds to the profile.
---@param methods table<string, function>
---@return table<string, function>
function profile.timed(methods)
  local timed = {}
  for name, method in pairs(methods) do
    timed[name] = function(...)
      return record(name, now(), method(...))
    end
  end
  return timed
end

function profile.print()
  io.stderr:write("nerv profile: method, calls, seconds\n")
  for _, name in ipairs(check.sorted_keys(totals)) do
    io.stderr:write(("%-24s %10d %12.6f\n"):format(name, totals[name].calls, totals[name].seconds))
  end
end

function profile.clear()
  totals = {}
end

return profile
