--- lumat's side of sequences.py.
local lumat = require "lumat"
local nn = require "lumat.nn"
local sample = require "bench.harness.sample"
local serve = require "bench.harness.serve"
local timing = require "bench.harness.timing"

---@alias Operations table<string, fun(): lumat.Matrix>

---@param arrays table<string, lumat.Matrix>
---@return Operations
local function recurrent_operations(arrays)
  local x, lengths = arrays.x, arrays.lengths:totable()[1]
  arrays.x, arrays.lengths = nil, nil
  local kind = arrays.bias_ih_l0:ncol() == 4 * x:ncol() and "LSTM" or "GRU"
  local model = nn[kind](x:ncol(), x:ncol(), { num_layers = arrays.bias_ih_l1 and 2 or 1 })
  local params = model:load(arrays):parameters()
  local function outputs()
    return (model(x, lengths))
  end
  local function loss()
    return (outputs() ^ 2):allsum()
  end
  local function gradient()
    return select(2, lumat.grad(loss, params)).weight_hh_l0
  end
  return { ["train " .. kind] = gradient, ["run " .. kind] = outputs }
end

---@param arrays table<string, lumat.Matrix>
---@return Operations
local function ctc_operations(arrays)
  local targets, lengths = (arrays.targets + 1):totable(), {}
  for k = 1, #targets do
    lengths[k] = arrays.x:nrow() / #targets
  end
  local function loss()
    return nn.ctc_loss(arrays.x:logsoftmax(), targets, { lengths = lengths })
  end
  return {
    CTC = function()
      return select(2, lumat.grad(loss, { arrays.x }))[1]
    end,
  }
end

---@param arrays table<string, lumat.Matrix>
---@return Operations
local function grouped_operations(arrays)
  local idx, groups = arrays.idx + 1, arrays.n:item()
  local out = lumat.empty(groups, arrays.x:ncol())
  return {
    sum_rows_by = function()
      return out:sum_rows_by(arrays.x, idx, groups)
    end,
  }
end

---@type Operations
local operations = {}

---@type table<string, fun(words: string[]): table>
local requests = {}

function requests.load(words)
  local arrays = lumat.load(words[1])
  local prepare = arrays.lengths and recurrent_operations
    or arrays.targets and ctc_operations
    or grouped_operations
  operations = prepare(arrays)
  collectgarbage()
  return {}
end

function requests.forms()
  return { "lumat" }
end

function requests.size(words)
  local nrow, ncol = operations[words[1]]():shape()
  return { nrow * ncol }
end

function requests.sample(words)
  return sample(operations[words[1]](), { unpack(words, 3) })
end

function requests.time(words)
  return { timing.per_call(words[3], operations[words[1]]) }
end

lumat.set_default { device = "cpu" }
serve(requests)
