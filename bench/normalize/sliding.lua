--- Times normalize with windows of several sizes, beside normalize without one.
local lumat = require "lumat"
local seconds = require "bench.harness.clock"

local ROUNDS = 15

lumat.seed(0)
local x = lumat.randn(360000, 40) -- an hour of speech
local out = x:create()

print("| Window | Time |\n|--:|--:|")
for _, window in ipairs { false, 6, 600, 60000 } do
  local times = {}
  for round = 1, ROUNDS do
    local start = seconds()
    out:normalize(x, { window = window or nil })
    times[round] = seconds() - start
  end
  table.sort(times)
  print(("| %s | %.1f ms |"):format(window or "none", 1000 * times[math.ceil(ROUNDS / 2)]))
end
