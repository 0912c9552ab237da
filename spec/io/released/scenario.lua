-- The training and the statistics behind the files in this folder. It runs on release 0.1.0 too.
local lumat = require "lumat"
local nn = require "lumat.nn"

local scenario = {}

scenario.RUNS = {
  {
    name = "adamw",
    dtype = "double",
    class = "AdamW",
    opts = { lr = 0.1 / 3, betas = { 0.8, 0.9 } },
  },
  {
    name = "sgd",
    dtype = "float",
    class = "SGD",
    opts = { lr = 0.1, momentum = 0.9, nesterov = true },
  },
}

function scenario.model(dtype)
  local layers = { nn.Linear(3, 4, { bias = false }), nn.BatchNorm(4), nn.Tanh(), nn.Linear(4, 2) }
  return nn.Sequential(layers):to { dtype = dtype, device = "cpu" }
end

function scenario.batch(number, dtype)
  local rows = {}
  for i = 1, 5 do
    rows[i] = { math.sin(i * number), math.cos(i + number), i % 3 - number / 4 }
  end
  return lumat.matrix(rows, { dtype = dtype, device = "cpu" })
end

function scenario.train(model, optimizer, first, last)
  for step = first, last do
    local _, grads = lumat.grad(function()
      local x = scenario.batch(step, model[1].weight:dtype())
      return nn.cross_entropy(model(x), { 1, 2, 2, 1, 2 })
    end, model:parameters())
    optimizer:step(grads)
  end
end

function scenario.model_values(model)
  local values = model:parameters()
  for _, name in ipairs { "running_mean", "running_var", "num_batches_tracked" } do
    values["1." .. name] = model[2][name]
  end
  return values
end

function scenario.stats_values(stats)
  local count = lumat.full(1, 1, stats:count())
  return {
    count = count,
    mean = stats:mean(),
    var = stats:var(),
    min = stats:min(),
    max = stats:max(),
  }
end

return scenario
