--- lumat.cuda_kernel: compiles CUDA C++, and checks each launch against the kernel's parameters.
local check = require "lumat.check"
local ffi = require "ffi"
local internal = require("lumat.native").internal

local CALL = "lumat.cuda_kernel"

---@class lumat.Launch
---@field grid integer|integer[]
---@field block integer|integer[]
---@field shared? integer bytes of dynamic shared memory
---@field device? lumat.Device needed only if no argument is a matrix

---@alias lumat.CudaKernel fun(launch: lumat.Launch, ...: lumat.Matrix|number|ffi.cdata*)
---@alias lumat.ParameterKind "pointer"|"real"|"integer"|"other"

local WORDS = { real = "a real", integer = "an integer", other = "a structure" }

---@param value ffi.cdata*
---@return lumat.ParameterKind
local function kind_of(value)
  local name = tostring(ffi.typeof(value))
  if name:find("%*[%a ]*>$") then
    return "pointer"
  elseif tonumber(value) == nil or name:find("complex") then
    return "other"
  end
  return (name:find("float>$") or name:find("double>$")) and "real" or "integer"
end

---@param argument any
---@param kind lumat.ParameterKind
---@param bytes integer
---@return boolean
local function fits(argument, kind, bytes)
  if type(argument) == "cdata" then
    return ffi.sizeof(argument) == bytes and kind_of(argument) == kind
  elseif type(argument) ~= "number" then
    return false
  end
  local values = 256 ^ bytes
  local is_in_range = argument % 1 == 0 and argument >= -values / 2 and argument < values
  return kind == "real" or kind == "integer" and bytes <= 8 and is_in_range
end

--- The bytes of a scalar. A matrix passes as it is.
---@param k integer
---@param argument any
---@param kind lumat.ParameterKind
---@param bytes integer
---@return string|lumat.Matrix
local function prepared(k, argument, kind, bytes)
  if kind == "pointer" and type(argument) == "userdata" then
    return argument
  elseif not fits(argument, kind, bytes) then
    local wanted = kind == "pointer" and "a matrix or a pointer"
      or ("%s of %d bits"):format(WORDS[kind], 8 * bytes)
    local got = type(argument) == "cdata" and ffi.typeof(argument) or check.describe(argument)
    check.fail(CALL, "argument %d must be %s, got %s", k, wanted, tostring(got))
  end
  -- CUDA's hosts store an integer's low bytes first.
  local holder = kind == "pointer" and "const void*[1]"
    or kind == "real" and (bytes == 4 and "float[1]" or "double[1]")
    or kind == "integer" and (tonumber(argument) < 0 and "int64_t[1]" or "uint64_t[1]")
  return ffi.string(holder and ffi.new(holder, argument) or argument, bytes)
end

return function(...)
  local compiled = { check.relay(pcall(internal.cuda_kernel, ...)) }
  local handle, count = compiled[1], (#compiled - 1) / 2
  return function(launch, ...)
    if select("#", ...) ~= count then
      check.fail(CALL, "the kernel takes %d arguments, got %d", count, select("#", ...))
    end
    local arguments = { ... }
    for k = 1, count do
      arguments[k] = prepared(k, arguments[k], compiled[2 * k], compiled[2 * k + 1])
    end
    return internal["cuda_kernel:launch"](handle, launch, unpack(arguments))
  end
end
