--- lumat's side of gpt.py, which describes the requests that it answers.
--- Arguments: the device, and the size as JSON.
package.path = "examples/?.lua;" .. package.path
local GPT = require "gpt.model"
local json = require "lumat.json"
local lumat = require "lumat"
local nn = require "lumat.nn"
local serve = require "bench.harness.serve"
local timing = require "bench.harness.timing"

local CHECKED_STEPS, CHECKED_ROWS = 3, 64 -- as in gpt.py

lumat.seed(0)
lumat.set_default { device = arg[1] }
local size = json.decode(arg[2])
local model = GPT(size.vocabulary, size, 0)
local params = model:parameters()
local optimizer = nn.AdamW(params)

local function random_ids()
  local fractions = lumat.rand(size.sequences * size.window, 1, { device = "cpu" })
  return (fractions * size.vocabulary):to { dtype = "int" } + 1
end

local ids, labels, lengths = random_ids(), random_ids(), {}
for k = 1, size.sequences do
  lengths[k] = size.window
end

local function differentiate()
  return lumat.grad(function()
    return nn.cross_entropy(model(ids, lengths), labels)
  end, params)
end

local function step()
  local _, grads = differentiate()
  optimizer:step(grads)
end

local function first_logits()
  return model(ids:rows(1, CHECKED_ROWS), { CHECKED_ROWS })
end

local cache = nn.KVCache(model)

---@param some_ids lumat.Indices
---@param count integer
---@return lumat.Matrix
local function logits_after(some_ids, count)
  return model(some_ids, { count }, { cache = cache })
end

local requests = {}

function requests.check_step(words)
  local loss, grads = lumat.scope(differentiate)
  local entries, before = { ids = ids, labels = labels, loss = loss }, first_logits()
  for name, grad in pairs(grads) do
    entries["start." .. name], entries["grad." .. name] = params[name]:clone(), grad
  end
  for _ = 1, CHECKED_STEPS do
    lumat.scope(step)
  end
  entries.change = first_logits() - before
  lumat.save(words[1], entries)
  return {}
end

function requests.step(words)
  return timing.each(words[1], lumat.scope, step)
end

function requests.check_decode(words)
  local entries = { ids = ids }
  for name, weights in pairs(params) do
    entries["start." .. name] = weights
  end
  if os.getenv("LUMAT_BENCH_PRECISION") == "bfloat16" then
    model:compact("bfloat16")
  end
  local half = size.window / 2
  model:eval()
  lumat.scope(logits_after, ids:rows(1, half), half)
  entries.logits = logits_after(ids:row(half + 1), 1)
  lumat.save(words[1], entries)
  return {}
end

function requests.decode(words)
  local token = 1
  local function decode()
    token = logits_after({ token }, 1):rowargmax():item()
  end
  cache:truncate(size.window / 2)
  return timing.each(words[1], lumat.scope, decode)
end

serve(requests)
