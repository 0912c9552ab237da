--- Gradient descent, with momentum and weight decay if asked for.
local Optimizer = require "lumat.nn.optimizers.optimizer"
local check = require "lumat.check"
local internal = require("lumat.native").internal

local SGD = {
  name = "SGD",
  options = {
    lr = { check.NOT_NEGATIVE, 1e-3 },
    momentum = { check.NOT_NEGATIVE, 0 },
    weight_decay = { check.NOT_NEGATIVE, 0 },
    nesterov = { check.BOOLEAN, false },
  },
}

---@param settings table
---@return string[]
function SGD.state_names(settings)
  return settings.momentum ~= 0 and { "momentum_buffer" } or {}
end

---@param settings table
---@param rate number
---@return nn.Update
function SGD.updater(settings, rate)
  local step = {
    rate = rate,
    momentum = settings.momentum,
    weight_decay = settings.weight_decay,
    nesterov = settings.nesterov,
  }
  return function(weights, grad, state)
    internal.sgd_update(weights, grad, step.momentum ~= 0 and state.momentum_buffer or nil, step)
  end
end

return Optimizer.define(SGD)
