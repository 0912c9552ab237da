--- lumat's side of core.py.
local lumat = require "lumat"
local sample = require "bench.harness.sample"
local seconds = require "bench.harness.clock"
local serve = require "bench.harness.serve"

-- operations.py has the same two, and the same labels.
local TOP_K, ROW_STEP = 5, 7919

---@param x lumat.Matrix
---@return table<string, fun(): lumat.Matrix>
local function operations_on(x)
  local y, row = x:clone(), x:row(1):clone()
  local shuffled, classes = {}, {}
  for i = 1, x:nrow() do
    shuffled[i] = (i - 1) * ROW_STEP % x:nrow() + 1
    classes[i] = (i - 1) * ROW_STEP % x:ncol() + 1
  end
  local rows = lumat.matrix(shuffled, { dtype = "int" })
  local labels = lumat.matrix(classes, { dtype = "int" })
  local k, population = math.min(TOP_K, x:ncol()), { ddof = 0 }
  -- stylua: ignore
  return {
    rowsum = function() return x:rowsum() end,
    colsum = function() return x:colsum() end,
    rowmax = function() return x:rowmax() end,
    colmax = function() return x:colmax() end,
    softmax = function() return x:softmax() end,
    normalize = function() return (x:normalize(population)) end,
    add = function() return x + y end,
    add_row = function() return x + row end,
    sigmoid = function() return x:sigmoid() end,
    gelu = function() return x:gelu() end,
    take_rows = function() return x:take_rows(rows) end,
    trans = function() return x:trans() end,
    rowtopk = function() return (x:rowtopk(k)) end,
    layer_norm = function() return lumat.layer_norm(x, row, row) end,
    cross_entropy = function() return x:cross_entropy(labels) end,
  }
end

local operations = {}

---@type table<string, fun(words: string[]): table>
local requests = {}

function requests.load(words)
  operations = {}
  collectgarbage()
  lumat.empty_cache()
  operations = operations_on(lumat.load(words[1]))
  return {}
end

-- A result is left to the collector, or freed at once, as Python does for the peers.
function requests.forms(words)
  return operations[words[1]] and { "dropped", "freed" } or {}
end

function requests.sample(words)
  return sample(operations[words[1]](), { unpack(words, 3) })
end

-- Freeing or collecting the results is part of the time.
function requests.time(words)
  local call, count = operations[words[1]], tonumber(words[3])
  local frees = words[2] == "freed"
  call():free()
  collectgarbage()
  local start = seconds()
  for _ = 1, count do
    local result = call()
    if frees then
      result:free()
    end
  end
  collectgarbage()
  return { (seconds() - start) / count }
end

lumat.set_default { device = arg[1] }
serve(requests)
