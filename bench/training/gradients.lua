--- What lumat.grad adds to small operations, and how its time grows with the number of views of one
--- buffer.
local clock = require "bench.harness.clock"
local lumat = require "lumat"

---@param rounds integer
---@param run fun()
---@return number seconds
local function median(rounds, run)
  local times = {}
  for k = 1, rounds do
    local start = clock()
    run()
    times[k] = clock() - start
  end
  table.sort(times)
  return times[math.ceil(rounds / 2)]
end

local OPERATIONS, CALLS = 60, 100
lumat.seed(0)
local x, gain, bias = lumat.randn(4, 8), lumat.randn(4, 8), lumat.randn(4, 8)

local function chain()
  local y = x
  for _ = 1, OPERATIONS / 3 do
    y = (lumat.mul_elem(y, gain) + bias):tanh()
  end
  return y:allsum()
end

for _, name in ipairs { "unrecorded", "recorded, with its backward pass" } do
  local seconds = median(41, function()
    for _ = 1, CALLS do
      local _ = name == "unrecorded" and chain() or lumat.grad(chain, { x, gain, bias })
    end
  end)
  print(("A 4x8 operation, %s: %.2f µs"):format(name, 1e6 * seconds / CALLS / OPERATIONS))
end

---@param count integer
local function fill_rows(count)
  local buffer, weights = lumat.zeros(count, 8), lumat.ones(1, 8)
  lumat.grad(function()
    local total = weights
    for i = 1, count do
      total = total + lumat.mul_elem(buffer:row(i):fill(i), weights)
    end
    return total:allsum()
  end, { weights })
end

---@param count integer
local function train_views(count)
  local buffer, params = lumat.ones(count, 8), {}
  for i = 1, count do
    params[i] = buffer:row(i)
  end
  lumat.grad(function()
    return buffer:allsum()
  end, params)
end

for _, count in ipairs { 5000, 10000, 20000 } do
  local filling = median(3, function()
    fill_rows(count)
  end)
  local views = median(3, function()
    train_views(count)
  end)
  print(
    ("%d rows: %.0f ms to fill one by one, %.0f ms as parameters"):format(
      count,
      1e3 * filling,
      1e3 * views
    )
  )
end
