-- Quantized weights made from bytes, and GGUF's block formats read a value at a time in plain Lua.
local ffi = require "ffi"
local lumat = require "lumat"
local quantized = require "lumat.quantized"

local blocks = {}

local function bits(byte, first, count)
  return math.floor(byte / 2 ^ first) % 2 ^ count
end

local function signed(byte)
  return byte < 128 and byte or byte - 256
end

-- Here b is a block's bytes, and all positions count from 0.
local function half(b, at)
  local exponent, fraction = bits(b[at + 1], 2, 5), bits(b[at + 1], 0, 2) * 256 + b[at]
  local magnitude = exponent == 0 and fraction * 2 ^ -24 or (1024 + fraction) * 2 ^ (exponent - 25)
  return b[at + 1] < 128 and magnitude or -magnitude
end

local function nibble(b, at, i)
  return bits(b[at + i % 16], i < 16 and 0 or 4, 4)
end

local function five_bits(b, at, i)
  return nibble(b, at + 4, i) + 16 * bits(b[at + math.floor(i / 8)], i % 8, 1)
end

local function k_value(b, at, i, fifth_bit)
  local j = math.floor(i / 32)
  local scale, minimum = b[4 + j] % 64, b[8 + j] % 64
  if j >= 4 then
    scale = bits(b[8 + j], 0, 4) + 16 * bits(b[j], 6, 2)
    minimum = bits(b[8 + j], 4, 4) + 16 * bits(b[4 + j], 6, 2)
  end
  local level = bits(b[at + 32 * math.floor(j / 2) + i % 32], j % 2 * 4, 4) + 16 * fifth_bit
  return half(b, 0) * scale * level - half(b, 2) * minimum
end

local LEVELS = { -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113 }

-- The values and bytes of a block, where its halves are, and its value i.
-- stylua: ignore
blocks.FORMATS = {
  q8 = { 32, 34, { 0 }, function(b, i) return half(b, 0) * signed(b[2 + i]) end },
  q4 = { 32, 18, { 0 }, function(b, i) return half(b, 0) * (nibble(b, 2, i) - 8) end },
  q4_1 = { 32, 20, { 0, 2 }, function(b, i) return half(b, 0) * nibble(b, 4, i) + half(b, 2) end },
  q5_0 = { 32, 22, { 0 }, function(b, i) return half(b, 0) * (five_bits(b, 2, i) - 16) end },
  q5_1 = { 32, 24, { 0, 2 }, function(b, i)
    return half(b, 0) * five_bits(b, 4, i) + half(b, 2)
  end },
  iq4_nl = { 32, 18, { 0 }, function(b, i) return half(b, 0) * LEVELS[nibble(b, 2, i) + 1] end },
  q4_k = { 256, 144, { 0, 2 }, function(b, i) return k_value(b, 16, i, 0) end },
  q5_k = { 256, 176, { 0, 2 }, function(b, i)
    return k_value(b, 48, i, bits(b[16 + i % 32], math.floor(i / 32), 1))
  end },
  q6_k = { 256, 210, { 208 }, function(b, i)
    local part, quarter = math.floor(i / 128), math.floor(i % 128 / 32)
    local low = bits(b[64 * part + i % 64], quarter < 2 and 0 or 4, 4)
    local high = bits(b[128 + 32 * part + i % 32], 2 * quarter, 2)
    return half(b, 208) * signed(b[192 + math.floor(i / 16)]) * (low + 16 * high - 32)
  end },
}

-- A weight on the CPU, whose blocks fill(bytes) writes; and its values as a list of rows.
function blocks.weight(format, nrow, ncol, fill)
  local values, size, _, value_at = unpack(blocks.FORMATS[format])
  local count = math.ceil(ncol / values)
  local words = lumat.zeros(nrow, count * size / 2, { dtype = "half", device = "cpu" })
  local bytes, rows = ffi.cast("uint8_t*", words:data()), {}
  for i = 1, nrow do
    rows[i] = {}
    for first = 0, ncol - 1, values do
      fill(bytes)
      for k = 0, math.min(values, ncol - first) - 1 do
        rows[i][first + k + 1] = value_at(bytes, k)
      end
      bytes = bytes + size
    end
  end
  return quantized.from_words(words, ncol, format), rows
end

-- The same with random scales of either sign around 1/256, and the other bytes random or as given.
function blocks.random_weight(format, nrow, ncol, byte)
  local _, size, halves = unpack(blocks.FORMATS[format])
  return blocks.weight(format, nrow, ncol, function(bytes)
    for k = 0, size - 1 do
      bytes[k] = byte or math.random(0, 255)
    end
    for _, at in ipairs(halves) do
      bytes[at + 1] = math.random(24, 31) + 128 * math.random(0, 1)
    end
  end)
end

return blocks
