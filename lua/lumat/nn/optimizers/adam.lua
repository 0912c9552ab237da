--- Adam, whose weight decay joins the gradient, and AdamW, whose decay shrinks the weights.
local Optimizer = require "lumat.nn.optimizers.optimizer"
local check = require "lumat.check"
local internal = require("lumat.native").internal

---@param beta any
---@return boolean
local function is_beta(beta)
  return check.FRACTION.accepts(beta) and beta < 1
end

local BETAS = check.kind("a list of two numbers from 0 and below 1", function(betas)
  return type(betas) == "table" and #betas == 2 and is_beta(betas[1]) and is_beta(betas[2])
end)

---@param name string
---@param default_decay number
---@param shrinks boolean
---@return nn.NewOptimizer
local function define(name, default_decay, shrinks)
  local Adam = {
    name = name,
    options = {
      lr = { check.NOT_NEGATIVE, 1e-3 },
      betas = { BETAS, { 0.9, 0.999 } },
      eps = { check.NOT_NEGATIVE, 1e-8 },
      weight_decay = { check.NOT_NEGATIVE, default_decay },
    },
  }

  function Adam.state_names()
    return { "exp_avg", "exp_avg_sq" }
  end

  ---@param settings table
  ---@param rate number
  ---@param steps integer with this one
  function Adam.updater(settings, rate, steps)
    local beta1, beta2 = unpack(settings.betas)
    local step = {
      rate = rate / (1 - beta1 ^ steps),
      beta1 = beta1,
      beta2 = beta2,
      epsilon = settings.eps,
      root_correction = 1 / math.sqrt(1 - beta2 ^ steps),
      weight_decay = shrinks and 0 or settings.weight_decay,
      shrinkage = shrinks and 1 - rate * settings.weight_decay or 1,
    }
    return function(weights, grad, state)
      internal.adam_update(weights, grad, state.exp_avg, state.exp_avg_sq, step)
    end
  end

  return Optimizer.define(Adam)
end

return { Adam = define("Adam", 0, false), AdamW = define("AdamW", 0.01, true) }
