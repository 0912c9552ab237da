-- Philox4x32-10 (Salmon and others, 2011), and the uniform numbers that lumat makes from it.
local bit = require "bit"
local ffi = require "ffi"

local WORD = 2 ^ 32
local philox = {}

local function high_and_low(a, b)
  local product = ffi.new("uint64_t", a) * b
  return tonumber(product / WORD), tonumber(product % WORD)
end

local function xor(a, b, c)
  return bit.bxor(a, b, c) % WORD
end

-- Four words from a counter of four and a key of two.
function philox.block(counter, key)
  local c0, c1, c2, c3 = unpack(counter)
  local k0, k1 = unpack(key)
  for _ = 1, 10 do
    local high0, low0 = high_and_low(0xD2511F53, c0)
    local high1, low1 = high_and_low(0xCD9E8D57, c2)
    c0, c1, c2, c3 = xor(high1, c1, k0), low1, xor(high0, c3, k1), low0
    k0, k1 = (k0 + 0x9E3779B9) % WORD, (k1 + 0xBB67AE85) % WORD
  end
  return { c0, c1, c2, c3 }
end

local function top_bits(word, count)
  return math.floor(word / 2 ^ (32 - count))
end

-- The element at `position` of the fill number `draw` since the seed was set. Both count from 0.
function philox.uniform(dtype, seed, draw, position)
  local per_block = dtype == "float" and 4 or 2
  local counter = { math.floor(position / per_block), 0, draw, 0 }
  local words = philox.block(counter, { seed % WORD, math.floor(seed / WORD) })
  local slot = position % per_block
  if dtype == "float" then
    return top_bits(words[slot + 1], 24) * 2 ^ -24
  end
  return top_bits(words[2 * slot + 1], 27) * 2 ^ -27 + top_bits(words[2 * slot + 2], 26) * 2 ^ -53
end

return philox
