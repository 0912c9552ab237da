--- Times normalize with windows of several sizes, beside normalize without one.
local lumat = require "lumat"
local timing = require "bench.harness.timing"

local ROUNDS = 15

lumat.seed(0)
local x = lumat.randn(360000, 40) -- an hour of speech
local out = x:create()

print("| Window | Time |\n|--:|--:|")
for _, window in ipairs { false, 6, 600, 60000 } do
  local times = timing.each(ROUNDS, out.normalize, out, x, { window = window or nil })
  print(("| %s | %.1f ms |"):format(window or "none", 1000 * timing.median(times)))
end
