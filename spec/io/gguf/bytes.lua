-- GGUF files put together byte by byte, from the format's description.
local bytes = require "spec.support.bytes"

local gguf = {}

local VALUE_TYPES = "uint8_t int8_t uint16_t int16_t uint32_t int32_t float bool string list "
  .. "uint64_t int64_t double"
local numbers, count = {}, 0
for name in VALUE_TYPES:gmatch("%S+") do
  numbers[name], count = count, count + 1
end

function gguf.u32(value)
  return bytes.of("uint32_t", { value })
end

function gguf.u64(value)
  return bytes.of("uint64_t", { value })
end

function gguf.text(text)
  return gguf.u64(#text) .. text
end

-- A key with its value, which may be a list. `length` is what a list announces.
function gguf.pair(key, ctype, value, length)
  local is_list = type(value) == "table"
  local parts =
    { gguf.text(key), is_list and gguf.u32(numbers.list) or "", gguf.u32(numbers[ctype]) }
  parts[#parts + 1] = is_list and gguf.u64(length or #value) or nil
  for _, item in ipairs(is_list and value or { value }) do
    parts[#parts + 1] = ctype == "string" and gguf.text(item) or bytes.of(ctype, { item })
  end
  return table.concat(parts)
end

-- `sizes` are in the file's order, the fastest first.
function gguf.tensor(name, sizes, tensor_type, offset)
  local place = gguf.u32(tensor_type) .. gguf.u64(offset or 0)
  return gguf.text(name) .. gguf.u32(#sizes) .. bytes.of("uint64_t", sizes) .. place
end

function gguf.padded(text, alignment)
  return text .. ("\0"):rep(-#text % (alignment or 32))
end

function gguf.file(key_values, tensors, data, alignment)
  local counts = gguf.u64(#tensors) .. gguf.u64(#key_values)
  local header = "GGUF"
    .. gguf.u32(3)
    .. counts
    .. table.concat(key_values)
    .. table.concat(tensors)
  return gguf.padded(header, alignment) .. (data or "")
end

return gguf
