--- lumat.quantize: a read-only weight of 8 bits a value.
local check = require "lumat.check"
local internal = require("lumat.native").internal

---@class lumat.Quantized
---@field [1] lumat.Matrix the bytes of each row, as ints
---@field [2] integer the number of columns
local Quantized = {}
Quantized.__index = Quantized

---@param bytes lumat.Matrix
---@param ncol integer
---@return lumat.Quantized
local function new(bytes, ncol)
  return setmetatable({ bytes, ncol }, Quantized)
end

---@return integer nrow, integer ncol
function Quantized:shape()
  return self[1]:nrow(), self[2]
end

---@return integer
function Quantized:nrow()
  return self[1]:nrow()
end

---@return integer
function Quantized:ncol()
  return self[2]
end

---@return "q8"
function Quantized.dtype()
  return "q8"
end

---@return string
function Quantized:device()
  return self[1]:device()
end

---@param opts { device: lumat.Device? }
---@return lumat.Quantized
function Quantized:to(opts, ...)
  local wanted = check.options("quantized:to", { device = { check.STRING } }, opts, ...)
  local bytes = check.relay(pcall(self[1].to, self[1], wanted))
  return bytes == self[1] and self or new(bytes, self[2])
end

---@return lumat.Matrix floats
function Quantized:dequantize()
  return internal.dequantize(self)
end

---@param idx lumat.Indices
---@return lumat.Matrix floats
function Quantized:take_rows(idx, ...)
  check.no_more("quantized:take_rows", ...)
  local bytes = check.relay(pcall(self[1].take_rows, self[1], idx))
  local rows = internal.dequantize(new(bytes, self[2]))
  bytes:free()
  return rows
end

---@return lumat.Quantized self
function Quantized:keep()
  self[1]:keep()
  return self
end

---@return string
function Quantized:__tostring()
  return ("%dx%d q8 weight on %s"):format(self:nrow(), self:ncol(), self:device())
end

local quantized = {}

quantized.KIND = check.kind("a weight from lumat.quantize", function(value)
  return getmetatable(value) == Quantized and check.is_live_matrix(value[1])
end)

for name in ("shape nrow ncol device to dequantize take_rows keep"):gmatch("%S+") do
  Quantized[name] = check.method("quantized:" .. name, quantized.KIND, Quantized[name])
end

---@param weight lumat.Matrix
---@return lumat.Quantized
function quantized.new(weight, ...)
  return new(check.relay(pcall(internal.quantize, weight, ...)), weight:ncol())
end

return quantized
