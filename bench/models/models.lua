--- lumat's side of the Python scripts for text models here, which describe the requests.
local generate = require "lumat.generate"
local json = require "lumat.json"
local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local seconds = require "bench.harness.clock"
local serve = require "bench.harness.serve"

local model = models.load(arg[1], { weights = arg[2] })

--- Each request takes a value and gives one, both as JSON.
---@type table<string, fun(value: any): any>
local requests = {}

function requests.embed(texts)
  return model:embed(texts, { truncate = true }):totable()
end

function requests.encode(text)
  return (model.tokenizer:encode(text))
end

function requests.classify(texts)
  return model:classify(texts, { truncate = true }):totable()
end

function requests.time_embed(job)
  local times = {}
  for k = 1, job.count do
    local start = seconds()
    model:embed(job.texts):free()
    times[k] = seconds() - start
  end
  return times
end

function requests.greedy(job)
  local cache, ids, chosen, times = model:cache(), job.ids, {}, {}
  for k = 1, job.count do
    local start = seconds()
    chosen[k] = lumat.scope(function()
      return model(ids, { cache = cache, last = true }):rowargmax():item()
    end)
    ids, times[k] = { chosen[k] }, seconds() - start
  end
  return { ids = chosen, times = times }
end

function requests.chat_ids(text)
  return model:chat_ids { { role = "user", content = text } }
end

function requests.together(job)
  local start, steps = seconds(), {}
  local scheduler = generate.Scheduler(model, { max_batch = #job.prompts })
  for _, ids in ipairs(job.prompts) do
    local opts = { model = model, ids = ids, tokenizer = model.tokenizer }
    opts.max_length = #ids + job.count
    scheduler:add(generate.Sequence(opts))
  end
  while not scheduler:is_idle() do
    local begun, decoding = seconds(), 0
    for _, sequence in ipairs(scheduler:step()) do
      assert(not sequence.error, sequence.error)
      sequence:read()
      decoding = decoding + (sequence:usage().tokens > 1 and 1 or 0)
    end
    steps[#steps + 1] = decoding == #job.prompts and seconds() - begun or nil
  end
  scheduler:close()
  return { total = seconds() - start, steps = steps }
end

function requests.loss(ids)
  return lumat.scope(function()
    return nn.cross_entropy(model { unpack(ids, 1, #ids - 1) }, { unpack(ids, 2) }):item()
  end)
end

for name, request in pairs(requests) do
  requests[name] = function(words)
    return { json.encode(request(json.decode(words[1]))) }
  end
end

serve(requests)
