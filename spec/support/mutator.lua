-- Damages a file at random. Its choices follow from math.randomseed.
local bytes = require "spec.support.bytes"

local random = math.random
local LONGEST = 20000

local function any(list)
  return list[random(#list)]
end

local EDGES = { 0, 1, 2, 127, 128, 255, 256, 65535, 2 ^ 24, 2 ^ 31 - 1, 2 ^ 31, 2 ^ 32 - 1 }
local NUMBERS = { "0", "-1", "1e999", "1e-999", "4294967296", "281474976710656", "0.5", "" }
NUMBERS[#NUMBERS + 1] = "9223372036854775807"
NUMBERS[#NUMBERS + 1] = "18446744073709551616"

local function splice(text, at, removed, inserted)
  return text:sub(1, at - 1) .. inserted .. text:sub(at + removed)
end

local function piece_of(text)
  local first = random(#text + 1)
  return text:sub(first, first + random(0, 40))
end

-- Each is a function of the text, a place in it, the other inputs and the format's own words.
local MUTATIONS = {
  function(text, at)
    return splice(text, at, 1, string.char(random(0, 255)))
  end,
  function(text, at)
    return splice(text, at, 1, string.char(bit.bxor(text:byte(at) or 0, 2 ^ random(0, 7))))
  end,
  function(text, at)
    return splice(text, at, 4, any { bytes.of, bytes.big_endian }("uint32_t", { any(EDGES) }))
  end,
  function(text, at)
    local first, last = text:find("%d+", at)
    return first and splice(text, first, last - first + 1, any(NUMBERS)) or text
  end,
  function(text, at)
    return splice(text, at, random(12), "")
  end,
  function(text, at)
    return text:sub(1, at - 1)
  end,
  function(text, at)
    return splice(text, at, 0, piece_of(text):rep(any { 1, 1, 2, 300 }))
  end,
  function(text, at, others)
    return splice(text, at, random(0, 8), piece_of(any(others)))
  end,
  function(text, at, _, words)
    local word = any(words)
    return splice(text, at, any { 0, #word }, word)
  end,
}

-- A damaged copy of one of the inputs.
return function(inputs, words)
  local text = any(inputs)
  for _ = 1, any { 1, 1, 2, 3, 6 } do
    text = any(MUTATIONS)(text, random(#text + 1), inputs, words):sub(1, LONGEST)
  end
  return text
end
