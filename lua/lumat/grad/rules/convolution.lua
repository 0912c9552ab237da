--- The gradient rules of convolution, pooling and batch normalization.
local core = require "lumat.native"
local snapshot = require "lumat.grad.snapshot"

local lumat, internal = core.module, core.internal

---@param input_grad function
---@param weight_grad function
---@return lumat.Rule
local function convolution(input_grad, weight_grad)
  return {
    save = function(_, _, _, _, opts)
      return snapshot(opts)
    end,
    backward = function(step, grad, x, weight)
      local channels = weight:nrow()
      if grad:stride() ~= grad:ncol() then
        grad = grad:clone()
      end
      return step.needs[1] and input_grad(grad, x, weight, step.saved),
        step.needs[2] and weight_grad(grad, x, weight, step.saved),
        step.needs[3] and grad:reshape(grad:nrow() * grad:ncol() / channels, channels):colsum()
    end,
  }
end

---@param pool_grad function
---@return lumat.Rule
local function pooling(pool_grad)
  return {
    save = function(_, _, opts)
      return snapshot(opts)
    end,
    backward = function(step, grad, x)
      return pool_grad(grad, x, step.output, step.saved)
    end,
  }
end

---@type lumat.Rule
local batch_norm = {
  save = function(moments)
    return { moments = moments:clone() }
  end,
  backward = function(step, grad, x, gain, _, eps, mean, var)
    local needs = step.needs
    local of_x, of_gain, of_bias =
      internal.batch_norm_grad(grad, x, gain, step.saved.moments, eps, not mean, needs[1] ~= nil)
    if not (needs[5] or needs[6]) then
      return of_x, of_gain, of_bias
    end
    local variance = var + (eps or 1e-5)
    local of_mean = -lumat.mul_elem(of_bias, gain) / variance:sqrt()
    return of_x, of_gain, of_bias, nil, of_mean, -0.5 * lumat.mul_elem(of_gain, gain) / variance
  end,
}

---@type table<string, lumat.Rule>
return {
  conv2d = convolution(internal.conv2d_input_grad, internal.conv2d_weight_grad),
  conv1d = convolution(internal.conv1d_input_grad, internal.conv1d_weight_grad),
  max_pool2d = pooling(internal.max_pool2d_grad),
  avg_pool2d = pooling(internal.avg_pool2d_grad),
  batch_norm = batch_norm,
}
