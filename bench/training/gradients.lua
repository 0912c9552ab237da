--- What lumat.grad adds to small operations, and how its time grows with the number of views of one
--- buffer.
local lumat = require "lumat"
local timing = require "bench.harness.timing"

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

---@param run function
local function repeatedly(run, ...)
  for _ = 1, CALLS do
    run(...)
  end
end

for _, case in ipairs {
  { "unrecorded", chain },
  { "recorded, with its backward pass", lumat.grad, chain, { x, gain, bias } },
} do
  local name, seconds = case[1], timing.median(timing.each(41, repeatedly, unpack(case, 2)))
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
  local filling = 1e3 * timing.median(timing.each(3, fill_rows, count))
  local views = 1e3 * timing.median(timing.each(3, train_views, count))
  print(
    ("%d rows: %.0f ms to fill one by one, %.0f ms as parameters"):format(count, filling, views)
  )
end
