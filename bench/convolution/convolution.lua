--- lumat's side of convolution.py, which describes the cases and the requests.
--- Arguments: the device, and the name of ResNet-18.
package.path = "examples/?.lua;" .. package.path
local ResNet = require "resnet"
local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local serve = require "bench.harness.serve"
local timing = require "bench.harness.timing"

local SAME = { padding = 1 }

-- stylua: ignore
local MODELS = {
  step = function()
    return nn.Sequential {
      nn.Conv2d(1, 16, 3, SAME), nn.ReLU(), nn.MaxPool2d(2),
      nn.Conv2d(16, 32, 3, SAME), nn.ReLU(), nn.MaxPool2d(2),
      nn.Flatten(), nn.Linear(7 * 7 * 32, 10),
    }
  end,
  resnet = function() return ResNet():load(models.find(arg[2]) .. "/model.safetensors"):eval() end,
  conv = function() return nn.Conv2d(64, 64, 3, SAME) end,
  strided = function() return nn.Conv2d(128, 256, 3, { stride = 2, padding = 1 }) end,
  pointwise = function() return nn.Conv2d(256, 64, 1) end,
  depthwise = function() return nn.Conv2d(96, 96, 3, { padding = 1, groups = 96 }) end,
  conv1d = function() return nn.Conv1d(384, 384, 3, { stride = 2, padding = 1 }) end,
  max_pool = function() return nn.MaxPool2d(3, { stride = 2, padding = 1 }) end,
  avg_pool = function() return nn.AvgPool2d(2) end,
  batch_norm2d = function() return nn.BatchNorm2d(64) end,
  batch_norm = function() return nn.BatchNorm(512) end,
}

---@type fun(): lumat.Matrix, table<string, lumat.Matrix>
local run

---@param name string
---@param model nn.Layer
---@param inputs table<string, lumat.Matrix>
---@param size? integer[]
---@return fun(): lumat.Matrix, table<string, lumat.Matrix> run gives the result and the gradients
local function work_of(name, model, inputs, size)
  local x, params = inputs.x, model:parameters()
  local optimizer = name == "step" and nn.Adam(params)
  local labels = optimizer and inputs.labels:to { device = "cpu" }
  local function loss()
    local y = model(x, size)
    return labels and nn.cross_entropy(y, labels) or lumat.mul_elem(y, inputs.grad):allsum(), y
  end
  if not optimizer then
    params.x = x
  end
  return function()
    if name == "resnet" then
      return model(x, size), {}
    end
    local _, grads, y = lumat.grad(loss, params)
    if optimizer then
      optimizer:step(grads)
    end
    return y, grads
  end
end

local requests = {}

function requests.load(words)
  local name, folder, height, width = unpack(words)
  local model = MODELS[name]()
  if next(model:parameters()) then
    model:save(folder .. "/weights.safetensors")
  end
  local size = width and { tonumber(height), tonumber(width) }
  run = work_of(name, model, lumat.load(folder .. "/inputs.npz"), size)
  local y, results = run()
  results.y = y
  lumat.save(folder .. "/results.npz", results)
  return {}
end

function requests.forms()
  return { "own" }
end

function requests.time(words)
  return { timing.per_call(words[3], run) }
end

lumat.seed(0)
lumat.set_default { device = arg[1] }
serve(requests)
