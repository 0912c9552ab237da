--- The gradient rule of normalize.
local core = require "lumat.native"
local mask_at = require "lumat.grad.rules.mask_at"
local placement = require "lumat.placement"

local lumat = core.module
local times, where = lumat.mul_elem, lumat.where

local function measures_input(_, opts)
  return not (opts and (opts.stats or opts.window))
end

--- The settings of a call of normalize, and the gain that it multiplied each centred column by.
local function scaling_of(stats, x, opts)
  if opts and opts.window then
    return {}
  end
  local mode, ddof = opts and opts.mode or "meanvar", opts and opts.ddof or 1
  local mean, least, most = stats:mean(), stats:min(), stats:max()
  local spread = mode == "mean" and 1
    or mode == "minmax" and lumat.maximum(most - mean, mean - least)
    or stats:var(ddof):sqrt()
  local gain = where(lumat.eq(least, most), 1, 1 / spread):to(placement(x))
  return { mode = mode, ddof = ddof, gain = gain }
end

local function backward(step, grad, x, opts)
  local y, scaling = step.output, step.saved --[[@as table]]
  if opts and opts.window then
    return core.internal.sliding_normalize_grad(grad, x, opts)
  elseif not measures_input(x, opts) then
    return times(grad, scaling.gain)
  end
  local along_y = times(y, times(grad, y):colsum())
  if scaling.mode == "meanvar" then
    grad = grad - along_y / (y:nrow() - scaling.ddof)
  elseif scaling.mode == "minmax" then
    grad = grad - where(mask_at(y, y:abs():colargmax(), "col"), along_y, 0)
  end
  return times(grad - grad:colmean(), scaling.gain)
end

---@type table<string, lumat.Rule>
return { normalize = { backward = backward, save = scaling_of, measures = measures_input } }
