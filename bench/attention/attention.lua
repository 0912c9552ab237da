--- lumat's side of attention.py, which describes the requests that it answers.
local lumat = require "lumat"
local sample = require "bench.harness.sample"
local serve = require "bench.harness.serve"
local timing = require "bench.harness.timing"

local inputs, opts = {}, {}

---@param count integer
---@param rows integer
---@return integer[]
local function equal_lengths(count, rows)
  local lengths = {}
  for k = 1, count do
    lengths[k] = rows / count
  end
  return lengths
end

-- A loss that only hands the given gradient to the output, as PyTorch's `grad_outputs` does.
local seeded = lumat.with_gradient(function()
  return lumat.zeros(1, 1)
end, function()
  return inputs.grad:rows(1)
end)

---@type table<string, fun(): lumat.Matrix[]>
local passes = {}

function passes.forward()
  return { lumat.attention(inputs.q, inputs.k, inputs.v, opts) }
end

function passes.both()
  local _, grads = lumat.grad(function()
    return seeded(passes.forward()[1])
  end, { inputs.q, inputs.k, inputs.v })
  return grads
end

---@type table<string, fun(words: string[]): table>
local requests = {}

function requests.load(words)
  inputs = lumat.load(words[1])
  collectgarbage()
  local sequences = tonumber(words[2]) --[[@as integer]]
  opts = {
    heads = tonumber(words[3]),
    kv_heads = tonumber(words[4]),
    causal = words[5] == "True",
    lengths = equal_lengths(sequences, inputs.q:nrow()),
    key_lengths = equal_lengths(sequences, inputs.k:nrow()),
  }
  return {}
end

-- The peak counts from the start of the process, so this request comes first.
function requests.memory(words)
  local tokens, heads, size = tonumber(words[1]), tonumber(words[2]), tonumber(words[3])
  for _, name in ipairs { "q", "k", "v", "grad" } do
    inputs[name] = lumat.randn(tokens --[[@as integer]], heads * size)
  end
  opts = { heads = heads, causal = true }
  local with_results = 2 * lumat.memory().in_use
  passes.both()
  return { lumat.memory().peak - with_results }
end

function requests.forms()
  return { "packed" }
end

function requests.sample(words)
  return sample(lumat.concat_rows(passes[words[1]]()), { unpack(words, 3) })
end

function requests.time(words)
  return { timing.per_call(words[3], passes[words[1]]) }
end

lumat.set_default { device = arg[1] }
serve(requests)
