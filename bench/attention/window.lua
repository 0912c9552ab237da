--- Times attention with a window beside attention without one, in turns.
local lumat = require "lumat"
local timing = require "bench.harness.timing"

local TOKENS, HEADS, SIZE, WINDOW, ROUNDS = 8192, 4, 64, 128, 7

lumat.seed(0)
local q = lumat.randn(TOKENS, HEADS * SIZE)
local k, v = lumat.randn(q:shape()), lumat.randn(q:shape())

---@param opts table
---@return number seconds
local function time_with(opts)
  return timing.per_call(1, function()
    lumat.attention(q, k, v, opts)
  end)
end

print("| Causal | Without a window | With one | Speed-up |\n|---|--:|--:|--:|")
for _, causal in ipairs { false, true } do
  local whole, windowed = {}, {}
  for round = 1, ROUNDS do
    whole[round] = time_with { heads = HEADS, causal = causal }
    windowed[round] = time_with { heads = HEADS, causal = causal, window = WINDOW }
  end
  local a, b = 1000 * timing.median(whole), 1000 * timing.median(windowed)
  print(("| %s | %.0f ms | %.1f ms | %.1f |"):format(causal, a, b, a / b))
end
