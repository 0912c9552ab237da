--- The resident memory and the time that loops take, beside Lua heaps of several kinds. Each case
--- runs in a process of its own, which is this script with the case's number.
package.path = "examples/?.lua;" .. package.path
local fashion_data = require "fashion_data"
local ffi = require "ffi"
local lumat = require "lumat"
local nn = require "lumat.nn"
local seconds = require "bench.harness.clock"
local timing = require "bench.harness.timing"

lumat.seed(0)

local MB, TURNS = 2 ^ 20, 3
local WARM_UP_SECONDS, SECONDS = 0.5, 0.5

---@param field "VmRSS"|"VmHWM" the resident memory now, or at its peak
---@return number megabytes
local function resident(field)
  local file = assert(io.open("/proc/self/status"))
  local kilobytes = file:read("*a"):match(field .. ":%s*(%d+)")
  file:close()
  return kilobytes / 1024
end

local function reset_peak()
  local file = assert(io.open("/proc/self/clear_refs", "w"))
  file:write("5")
  file:close()
end

---@param count integer
---@param make fun(i: integer): any
---@return any[]
local function list_of(count, make)
  local list = {}
  for i = 1, count do
    list[i] = make(i)
  end
  return list
end

-- stylua: ignore
local HEAPS = {
  ["nothing"] = function() return {} end,
  ["a string of 100 MB"] = function() return { ("x"):rep(100 * MB) } end,
  ["100,000 strings of 1 kB"] = function()
    return list_of(1e5, function(i) return ("%08d"):format(i):rep(128) end)
  end,
  ["a million tables"] = function() return list_of(1e6, function(i) return { i } end) end,
}

--- Each returns one round of its loop.
local LOOPS = {}

LOOPS["softmax of 256×3001"] = function()
  local x = lumat.randn(256, 3001)
  return function()
    x:softmax()
  end
end

LOOPS["a Fashion-MNIST step"] = function()
  local model = fashion_data.network()
  local params = model:parameters()
  local optimizer = nn.Adam(params)
  local images, labels = lumat.randn(128, 784), lumat.rand(128, 10):rowargmax()
  return function()
    local _, grads = lumat.grad(function()
      return nn.cross_entropy(model(images), labels)
    end, params)
    optimizer:step(grads)
  end
end

---@param round function
---@param duration number
---@return number
local function seconds_per_round(round, duration)
  local start, rounds = seconds(), 0
  repeat
    round()
    rounds = rounds + 1
  until seconds() - start > duration
  return (seconds() - start) / rounds
end

--- Prints the seconds of a round, and the megabytes that the loop adds.
---@param case { loop: string, heap: string, scoped: boolean? }
local function time_loop(case)
  local heap, work = HEAPS[case.heap](), LOOPS[case.loop]()
  local function scoped_work()
    lumat.scope(work)
  end
  local round = case.scoped and scoped_work or work
  for _ = 1, 16 do
    collectgarbage() -- each one halves the buffer in which LuaJIT built the string
  end
  reset_peak()
  local before = resident("VmRSS")
  seconds_per_round(round, WARM_UP_SECONDS)
  print(seconds_per_round(round, SECONDS), resident("VmHWM") - before, #heap)
end

--- Each returns the most megabytes that it had alive.
local JOBS = {}

JOBS["`lumat.wrap` of 800,000 new arrays of 16 kB"] = function()
  for _ = 1, 8e5 do
    lumat.wrap(ffi.new("float[?]", 4096), 64, 64)
  end
  return 0
end

JOBS["5000 random sizes of up to 4 MB, 20 at a time"] = function()
  math.randomseed(1)
  local function random_matrix()
    return lumat.ones(math.random(1024), 1024)
  end
  local held = list_of(20, random_matrix)
  for _ = #held + 1, 5000 do
    held[math.random(#held)] = random_matrix()
  end
  return lumat.memory().peak / MB
end

JOBS["a cache that grows to 64 MB by `concat_rows`, beside 500 MB of weights"] = function()
  local weights = list_of(125, function()
    return lumat.ones(1024, 1024)
  end)
  local entry = lumat.ones(32, 1024)
  local cache = entry
  while cache:nrow() < 16384 do
    cache = lumat.concat_rows { cache, entry }
  end
  return 4 * #weights + 64
end

---@param name string
local function run_job(name)
  local alive = JOBS[name]()
  jit.flush() -- a compiled trace may hold matrices
  collectgarbage()
  collectgarbage()
  lumat.empty_cache()
  print(alive, resident("VmHWM"), resident("VmRSS"))
end

local CASES = {
  { loop = "softmax of 256×3001", heap = "nothing" },
  { loop = "softmax of 256×3001", heap = "a string of 100 MB" },
  { loop = "softmax of 256×3001", heap = "100,000 strings of 1 kB" },
  { loop = "softmax of 256×3001", heap = "a million tables" },
  { loop = "softmax of 256×3001", heap = "a million tables", scoped = true },
  { loop = "a Fashion-MNIST step", heap = "nothing" },
  { loop = "a Fashion-MNIST step", heap = "a million tables" },
  { loop = "a Fashion-MNIST step", heap = "a million tables", scoped = true },
}

---@param argument string|integer a job's name or a case's number
---@return number, number, number
local function in_own_process(argument)
  local pipe = assert(io.popen(("luajit '%s' '%s'"):format(arg[0], argument)))
  local first, second, third = pipe:read("*n", "*n", "*n")
  pipe:close()
  return first, second, assert(third, "a case failed")
end

local function report_loops()
  local times, added = {}, {}
  for turn = 1, TURNS do
    for k in ipairs(CASES) do
      local time, megabytes = in_own_process(k)
      times[k], added[k] = times[k] or {}, math.max(added[k] or 0, megabytes)
      times[k][turn] = time
    end
  end
  print("| Loop | Beside | Scope | Memory added | A round | Ratio |\n|---|---|---|--:|--:|--:|")
  local line, time_alone = "| %s | %s | %s | %.0f MB | %.0f µs | %.2f |", nil
  for k, case in ipairs(CASES) do
    local time, scope = timing.median(times[k]), case.scoped and "yes" or "no"
    time_alone = case.heap == "nothing" and time or time_alone
    print(line:format(case.loop, case.heap, scope, added[k], time * 1e6, time / time_alone))
  end
end

local function report_jobs()
  print("\n| Job | Alive at most | Peak | After `empty_cache` |\n|---|--:|--:|--:|")
  for _, name in ipairs(require("lumat.check").sorted_keys(JOBS)) do
    print(("| %s | %.0f MB | %.0f MB | %.0f MB |"):format(name, in_own_process(name)))
  end
end

if JOBS[arg[1]] then
  run_job(arg[1])
elseif arg[1] then
  time_loop(CASES[tonumber(arg[1])])
else
  report_loops()
  report_jobs()
end
