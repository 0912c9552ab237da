-- luajit spec/endurance/work.lua FOLDER SECONDS
-- Trains, saves, loads and makes mistakes for so long. It fails unless memory ends where it stood
-- after the first twentieth of the time.
local ffi = require "ffi"
local host = require "spec.support.hosts.host"
local lumat = require "lumat"
local nn = require "lumat.nn"

ffi.cdef "int malloc_trim(size_t kept);"

local folder, seconds = arg[1], assert(tonumber(arg[2]))
lumat.seed(1)

-- Shapes repeat after so many rounds, and memory is compared at the same point of that cycle.
local CYCLE = 12
-- Files, or kB for the allocators' free lists. The peak also counts garbage and the pool's cache.
local SLACK = { peak = 32768, resident = 2048, lua = 128, matrices = 0, files = 0 }

local swish = lumat.kernel(function(x)
  return x * lumat.fn.sigmoid(x)
end)

local function train(points, labels, width)
  local model = nn.Sequential {
    nn.Linear(points:ncol(), width),
    nn.BatchNorm(width),
    nn.GELU(),
    nn.Dropout(0.1),
    nn.LayerNorm(width),
    nn.Linear(width, points:ncol()),
  }
  local params = model:parameters()
  local optimizer = nn.Adam(params, { lr = 0.02 })
  local function loss_on(x, y)
    return nn.cross_entropy(swish(model(x)), y)
  end
  local before = loss_on(points, labels):item()
  for x, y in nn.batches({ points, labels }, { size = 64, shuffle = true }) do
    local _, grads = lumat.grad(function()
      return loss_on(x, y)
    end, params)
    optimizer:step(grads)
  end
  assert(loss_on(points, labels):item() < before, "the loss did not fall")
  model:save(folder .. "/model")
  optimizer:save(folder .. "/optimizer")
  model:load(folder .. "/model")
  optimizer:load(folder .. "/optimizer")
end

local function save_and_load(points)
  local function check(loaded)
    assert(lumat.ne(loaded, points):sum() == 0, "a file came back changed")
  end
  for _, path in ipairs { folder .. "/a.npy", folder .. "/a.csv" } do
    lumat.save(path, points)
    check(lumat.load(path, { dtype = "float" }))
  end
  lumat.save(folder .. "/a.ark", { first = points, second = points }, { scp = folder .. "/a.scp" })
  check(lumat.load(folder .. "/a.ark").second)
  check(select(2, lumat.each(folder .. "/a.scp")())) -- the iterator is abandoned halfway
  points:colstats():save(folder .. "/stats")
  points:normalize { stats = lumat.load_stats(folder .. "/stats") }
end

local function make_mistakes(points)
  assert(not pcall(lumat.mul, points, points))
  assert(not pcall(lumat.load, folder .. "/a.csv", { format = "npy" }))
  assert(not pcall(lumat.grad, function()
    return points:exp():sum()
  end, { points }))
end

local function run_cycle()
  for round = 1, CYCLE do
    local points = lumat.randn(500 + 100 * round, 8 + round)
    train(points, points:rowargmax(), 16 * round)
    save_and_load(points)
    make_mistakes(points)
    local host_points = points:to { device = "cpu" }
    lumat.wrap(host_points:data(), host_points:shape()):rowsort()
  end
end

local function measure()
  jit.flush() -- a compiled trace keeps the closures that it has called, and what they hold
  for _ = 1, 5 do
    collectgarbage()
  end
  lumat.empty_cache()
  ffi.C.malloc_trim(0)
  return {
    peak = host.status("VmHWM"),
    resident = host.status("VmRSS"),
    lua = collectgarbage("count"),
    matrices = lumat.memory().in_use / 1024,
    files = host.open_files(),
  }
end

local start, cycles = os.time(), 0
local function work_until(deadline)
  repeat
    run_cycle()
    cycles = cycles + 1
  until os.time() - start >= deadline
  local use = measure()
  local progress = ("%4d s, %5d rounds: "):format(os.time() - start, cycles * CYCLE)
  local line = "%d kB at the peak, %d resident, %d in Lua, %d in matrices; %d files"
  print(progress .. line:format(use.peak, use.resident, use.lua, use.matrices, use.files))
  return use
end

run_cycle()
local first, last = work_until(seconds / 20), nil
for quarter = 1, 4 do
  last = work_until(seconds * quarter / 4)
end
for name, slack in pairs(SLACK) do
  assert(last[name] <= first[name] + slack, name .. " has grown")
end
print("Memory is flat.")
