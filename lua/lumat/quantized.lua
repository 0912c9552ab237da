--- lumat.quantize: a read-only weight in one of the block formats of GGUF.
local check = require "lumat.check"
local native = require "lumat.native"

local internal = native.internal

---@class lumat.Quantized
---@field [1] lumat.Matrix the bytes of each row, as 16-bit words
---@field [2] integer the number of columns
---@field [3] lumat.BlockFormat
local Quantized = {}
Quantized.__index = Quantized

---@param words lumat.Matrix
---@param ncol integer
---@param format lumat.BlockFormat
---@return lumat.Quantized
local function new(words, ncol, format)
  return setmetatable({ words, ncol, format }, Quantized)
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

---@return lumat.BlockFormat
function Quantized:dtype()
  return self[3]
end

---@return string
function Quantized:device()
  return self[1]:device()
end

---@param opts { device: lumat.Device? }
---@return lumat.Quantized
function Quantized:to(opts, ...)
  local wanted = check.options("quantized:to", { device = { check.STRING } }, opts, ...)
  local words = check.relay(pcall(self[1].to, self[1], wanted))
  return words == self[1] and self or new(words, self[2], self[3])
end

---@param first integer
---@param last? integer
---@return lumat.Quantized view
function Quantized:rows(first, last, ...)
  return new(check.relay(pcall(self[1].rows, self[1], first, last, ...)), self[2], self[3])
end

---@return lumat.Matrix floats
function Quantized:dequantize()
  return internal.dequantize(self)
end

---@param idx lumat.Indices
---@return lumat.Matrix floats
function Quantized:take_rows(idx, ...)
  check.no_more("quantized:take_rows", ...)
  if idx == nil then
    check.fail("quantized:take_rows", "idx must be a list or a matrix, got nil")
  end
  return check.relay(pcall(internal.dequantize, self, idx))
end

---@return lumat.Quantized self
function Quantized:keep()
  self[1]:keep()
  return self
end

---@return string
function Quantized:__tostring()
  return ("%dx%d %s weight on %s"):format(self:nrow(), self:ncol(), self[3], self:device())
end

local quantized = { from_words = new }

quantized.KIND = check.kind("a weight from lumat.quantize", function(value)
  return getmetatable(value) == Quantized and check.is_live_matrix(value[1])
end)

for name in ("shape nrow ncol device to rows dequantize take_rows keep"):gmatch("%S+") do
  Quantized[name] = check.method("quantized:" .. name, quantized.KIND, Quantized[name])
end

---@param weight lumat.Matrix
---@param format? "q8"|"q4"
---@return lumat.Quantized
function quantized.new(weight, format, ...)
  if format == nil then
    format = "q8"
  end
  return new(check.relay(pcall(internal.quantize, weight, format, ...)), weight:ncol(), format)
end

--- lumat.concat_rows for a list that starts with a quantized weight.
---@param list lumat.Quantized[]
---@return lumat.Quantized
function quantized.concat_rows(list)
  local call, first, words = "lumat.concat_rows", list[1], {}
  for k, weight in pairs(list) do
    check.argument(call, ("entry %s, like the first,"):format(k), weight, quantized.KIND)
    if weight[2] ~= first[2] or weight[3] ~= first[3] then
      check.fail(call, "entry %s is a %s, but the first is a %s", k, weight, first)
    end
    words[k] = weight[1]
  end
  return new(check.relay(pcall(native.module.concat_rows, words)), first[2], first[3])
end

return quantized
