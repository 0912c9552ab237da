--- Timing loops.
local lumat = require "lumat"
local seconds = require "bench.harness.clock"

local timing = {}

--- The seconds of each of so many calls.
---@param count integer|string
---@param run function
---@return number[]
function timing.each(count, run, ...)
  local times = {}
  for k = 1, tonumber(count) do
    local start = seconds()
    run(...)
    times[k] = seconds() - start
  end
  return times
end

--- The mean seconds of so many calls, after one to warm up. A scope frees what each call makes.
---@param count integer|string
---@param run function
---@return number
function timing.per_call(count, run)
  local function without_results()
    run()
  end
  lumat.scope(without_results)
  local start = seconds()
  for _ = 1, tonumber(count) do
    lumat.scope(without_results)
  end
  return (seconds() - start) / count
end

--- Sorts the values.
---@param values number[]
---@return number median, number least, number most
function timing.median(values)
  table.sort(values)
  local middle = (#values + 1) / 2
  return (values[math.floor(middle)] + values[math.ceil(middle)]) / 2, values[1], values[#values]
end

return timing
