--- What a large Lua heap costs: the same loops with and without a million tables, in turns.
package.path = arg[0]:gsub("(.-)[^/]*$", "%1?.lua;%1../examples/?.lua;", 1) .. package.path
local fashion_data = require "fashion_data"
local lumat = require "lumat"
local nn = require "lumat.nn"
local seconds = require "clock"

local TABLES, TURNS = 1e6, 3
-- Long enough to hold several collections, and to have touched all memory beforehand.
local WARM_UP_SECONDS, SECONDS = 2, 2

---@param call function
---@param duration number
---@return number
local function seconds_per_call(call, duration)
  local start, calls = seconds(), 0
  repeat
    for _ = 1, 20 do
      call()
    end
    calls = calls + 20
  until seconds() - start > duration
  return (seconds() - start) / calls
end

---@param call function
---@param count integer the tables to hold meanwhile
---@return number seconds_per_call
local function time_beside_tables(call, count)
  local held = {}
  for i = 1, count do
    held[i] = { i }
  end
  collectgarbage()
  seconds_per_call(call, WARM_UP_SECONDS)
  local time = seconds_per_call(call, SECONDS)
  assert(#held == count)
  return time
end

---@param nrow integer
---@param ncol integer
---@return function
local function softmax_of(nrow, ncol)
  local x = lumat.randn(nrow, ncol)
  return function()
    return x:softmax()
  end
end

---@return function
local function training_step()
  local model = fashion_data.network()
  local params = model:parameters()
  local optimizer = nn.Adam(params)
  local images, labels = lumat.randn(128, 784), lumat.rand(128, 10):rowargmax()
  return function()
    optimizer:step((select(
      2,
      lumat.grad(function()
        return nn.cross_entropy(model(images), labels)
      end, params)
    )))
  end
end

print("| Loop | Small heap | A million tables | Ratio |\n|---|--:|--:|--:|")
for _, loop in ipairs {
  { "softmax of 32×10", softmax_of(32, 10) },
  { "softmax of 256×3001", softmax_of(256, 3001) },
  { "a Fashion-MNIST step", training_step() },
} do
  local small, large = {}, {}
  for turn = 1, TURNS do
    small[turn] = time_beside_tables(loop[2], 0)
    large[turn] = time_beside_tables(loop[2], TABLES)
  end
  table.sort(small)
  table.sort(large)
  local without, with = small[(TURNS + 1) / 2], large[(TURNS + 1) / 2]
  print(
    ("| %s | %.4g µs | %.4g µs | %.2f |"):format(
      loop[1],
      without * 1e6,
      with * 1e6,
      with / without
    )
  )
  lumat.empty_cache()
end
print(("\nThe most matrix memory in use: %.0f MB"):format(lumat.memory().peak / 2 ^ 20))
