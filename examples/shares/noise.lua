--- Gaussian noise from the system's secure source. Whoever knows lumat's seed can draw its numbers
--- again, and would then take the masks off.
local ffi = require "ffi"
local lumat = require "lumat"

---@param count integer
---@return lumat.Matrix uniform a row of multiples of 2^-53 in (0, 1]
local function uniform(count)
  local source = assert(io.open("/dev/urandom", "rb"))
  local bytes = source:read(8 * count)
  source:close()
  assert(bytes and #bytes == 8 * count, "/dev/urandom gave too few bytes")
  local words = lumat.empty(1, count, { dtype = "int", device = "cpu" })
  ffi.copy(words:data(), bytes, #bytes)
  return ((words:to { dtype = "double" }:abs() / 2 ^ 10):floor():clamp(0, 2 ^ 53 - 1) + 1) / 2 ^ 53
end

--- Standard normal numbers, by Box and Muller's method.
---@param like lumat.Matrix gives the shape, dtype and device
---@return lumat.Matrix
return function(like)
  local count = like:nrow() * like:ncol()
  local radius, angle = (-2 * uniform(count):log()):sqrt(), 2 * math.pi * uniform(count)
  return like:create():copy(lumat.mul_elem(radius, angle:cos()):reshape(like:shape()))
end
