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

local WORDS = { pointer = "a pointer", real = "a real", integer = "an integer", other = "a value" }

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

--- A Lua number as the parameter's type, if it is a value of that type.
---@param number number
---@param kind lumat.ParameterKind
---@param bytes integer
---@return ffi.cdata*?
local function typed(number, kind, bytes)
  local bits = 8 * bytes
  if kind == "real" then
    return ffi.new(bytes == 4 and "float" or "double", number)
  elseif kind == "integer" and bytes <= 8 and number % 1 == 0 then
    local fits = number >= -2 ^ (bits - 1) and number < 2 ^ bits
    return fits and ffi.new(("%sint%d_t"):format(number < 0 and "" or "u", bits), number) or nil
  end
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
  end
  local value = type(argument) == "number" and typed(argument, kind, bytes) or argument
  local is_cdata = type(value) == "cdata"
  if
    not (is_cdata and ffi.sizeof(value) == bytes and (kind == "other" or kind_of(value) == kind))
  then
    local wanted = kind == "pointer" and "a matrix or a pointer"
      or ("%s of %d bytes"):format(WORDS[kind], bytes)
    local got = is_cdata and tostring(ffi.typeof(value)) or check.describe(argument)
    check.fail(CALL, "argument %d must be %s, got %s", k, wanted, got)
  end
  local in_memory = kind_of(value) == "other" and value
    or ffi.new(ffi.typeof("$[1]", ffi.typeof(value)), value)
  return ffi.string(in_memory, bytes)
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
