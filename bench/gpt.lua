--- lumat's side of bench/gpt.py, which describes the requests that it answers.
--- Its argument is the device.
package.path = arg[0]:gsub("(.-)[^/]*$", "%1?.lua;%1../examples/?.lua;", 1) .. package.path
local GPT = require "gpt.model"
local lumat = require "lumat"
local nn = require "lumat.nn"
local seconds = require "clock"
local serve = require "serve"

-- As in gpt.py.
local SHAPE = { window = 64, width = 128, heads = 4, layers = 4 }
local VOCABULARY, SEQUENCES, CHECKED_STEPS = 65, 16, 3

lumat.set_default { device = arg[1] }
local model = GPT(VOCABULARY, SHAPE, 0)
local params = model:parameters()
local optimizer = nn.AdamW(params)

local function random_ids()
  local fractions = lumat.rand(SEQUENCES * SHAPE.window, 1, { device = "cpu" })
  return (fractions * VOCABULARY):to { dtype = "int" } + 1
end

local ids, labels, lengths = random_ids(), random_ids(), {}
for k = 1, SEQUENCES do
  lengths[k] = SHAPE.window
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

local requests = {}

function requests.check(words)
  local loss, grads = differentiate()
  local entries, before = { ids = ids, labels = labels, loss = loss }, model(ids, lengths)
  for name, grad in pairs(grads) do
    entries["start." .. name], entries["grad." .. name] = params[name]:clone(), grad
  end
  for _ = 1, CHECKED_STEPS do
    lumat.scope(step)
  end
  entries.change = model(ids, lengths) - before
  lumat.save(words[1], entries)
  return {}
end

function requests.time(words)
  local times = {}
  for k = 1, tonumber(words[1]) do
    local start = seconds()
    lumat.scope(step)
    times[k] = seconds() - start
  end
  return times
end

serve(requests)
