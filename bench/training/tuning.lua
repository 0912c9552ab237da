--- lumat's side of tuning.py, which describes the requests that it answers.
package.path = "examples/?.lua;" .. package.path
local fortunes = require "router.fortunes"
local json = require "lumat.json"
local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local seconds = require "bench.harness.clock"
local serve = require "bench.harness.serve"
local timing = require "bench.harness.timing"

local STEPS, RATE = 1000, 1e-2 -- as in tuning.py

--- Takes a step of models.tune, and returns its loss.
---@type fun(): number
local step

local requests = {}

function requests.adapt(words)
  local job = json.decode(words[1])
  lumat.seed(0)
  local model = nn.lora(models.load(job.model, { device = "cpu", weights = job.weights }))
  model:save_adapter(job.adapter)
  model.context = job.tokens
  local opts = { epochs = STEPS, lr = RATE, truncate = true, recompute = job.recompute }
  function opts.on_step(progress)
    coroutine.yield(progress.loss)
  end
  step = coroutine.wrap(function()
    models.tune(model, { { text = job.text } }, opts)
  end)
  return {}
end

function requests.loss()
  return { step() }
end

function requests.step(words)
  return timing.each(words[1], step)
end

function requests.examples()
  return { json.encode { fortunes.TOPICS, fortunes.read(fortunes.FOLDER) } }
end

function requests.tune(words)
  local job, training, held_out = json.decode(words[1]), fortunes.read(fortunes.FOLDER)
  lumat.seed(job.seed)
  local model = models.load(job.model, { device = "cpu", labels = fortunes.TOPICS })
  local start = seconds()
  models.tune(model, training, { epochs = job.epochs, lr = job.lr, truncate = true })
  local taken, right = seconds() - start, 0
  for _, example in ipairs(held_out) do
    local class = model:classify(example.text, { truncate = true }):rowargmax():item()
    right = right + (model.labels[class] == example.label and 1 or 0)
  end
  return { taken, right / #held_out }
end

serve(requests)
