--- lumat's side of training.py, which describes the requests that it answers.
--- Arguments: the network, the folder of Fashion-MNIST, the device and the seed.
package.path = "examples/?.lua;" .. package.path
local fashion_data = require "fashion_data"
local lumat = require "lumat"
local nn = require "lumat.nn"
local serve = require "bench.harness.serve"
local speech = require "bench.training.speech"
local timing = require "bench.harness.timing"

local CHECKED_STEPS = 3 -- as in training.py

local network, folder, device = arg[1], arg[2], arg[3]
lumat.set_default { device = device }
lumat.seed(assert(tonumber(arg[4])) --[[@as integer]])

local model, optimizer, training_set, test_set, batch_size
if network == "speech" then
  model, batch_size = speech.network(), speech.BATCH_SIZE
  optimizer = nn.SGD(model:parameters(), { lr = 0.01, momentum = 0.9 })
  training_set = speech.frames()
  test_set = training_set
else
  training_set, test_set = fashion_data.load(folder)
  model, batch_size = fashion_data.network(), 128
  optimizer = nn.Adam(model:parameters(), { lr = 1e-3 })
end
local params = model:parameters()

---@param inputs lumat.Matrix
---@param labels lumat.Matrix
---@return table<string, lumat.Matrix>
local function gradients(inputs, labels)
  local _, grads = lumat.grad(function()
    return nn.cross_entropy(model(inputs), labels)
  end, params)
  return grads
end

local function step(inputs, labels)
  optimizer:step(gradients(inputs, labels))
end

local requests = {}

function requests.check(words)
  local inputs, labels = nn.batches(training_set, { size = batch_size, shuffle = true })()
  local entries = { inputs = inputs, labels = labels }
  for name, grad in pairs(gradients(inputs, labels)) do
    entries["start." .. name], entries["grad." .. name] = params[name]:clone(), grad
  end
  local before = model(inputs)
  for _ = 1, CHECKED_STEPS do
    lumat.scope(step, inputs, labels)
  end
  entries.change = model(inputs) - before
  lumat.save(words[1], entries)
  return {}
end

local function epoch()
  for inputs, labels in nn.batches(training_set, { size = batch_size, shuffle = true }) do
    lumat.scope(step, inputs, labels)
  end
end

function requests.epoch()
  return timing.each(1, epoch)
end

function requests.accuracy()
  return { nn.accuracy(model(test_set[1]), test_set[2]) }
end

serve(requests)
