--- What it costs to visit each element of a matrix from Lua, in each of the ways to do it.
local lumat = require "lumat"
local timing = require "bench.harness.timing"

local SIDE, TURNS = 300, 9
local LOOP = [[
  local m, side = ...
  local data, stride, sum = m:data(), m:stride(), 0
  for i = 1, side do
    for j = 1, side do %s end
  end
  return sum
]]
local STATEMENTS = {
  "sum = sum + m:get(i, j)",
  "sum = sum + m[i][j]",
  "sum = sum + m[j][i]",
  "sum = sum + data[(i - 1) * stride + j - 1]",
  "m:set(i, j, 1)",
  "m[i][j] = 1",
}

local matrix, loops, times = lumat.ones(SIDE, SIDE, { device = "cpu" }), {}, {}
for k, statement in ipairs(STATEMENTS) do
  loops[k], times[k] = assert(loadstring(LOOP:format(statement))), {}
end
for turn = 1, TURNS do
  for k, loop in ipairs(loops) do
    times[k][turn] = timing.each(1, loop, matrix, SIDE)[1] / SIDE ^ 2
  end
end
print("| Statement | Time |\n|---|--:|")
for k, statement in ipairs(STATEMENTS) do
  print(("| `%s` | %.1f ns |"):format(statement, 1e9 * timing.median(times[k])))
end
