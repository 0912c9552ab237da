--- The gradient rules of cross_entropy and layer_norm.
local core = require "lumat.native"
local placement = require "lumat.placement"

local lumat, internal = core.module, core.internal

---@type table<string, lumat.Rule>
return {
  cross_entropy = {
    backward = function(_, grad, logits, labels)
      return internal.cross_entropy_grad(grad, logits, labels)
    end,
    constant_argument = 2,
  },
  layer_norm = {
    backward = function(step, grad, a, gain, _, eps)
      return step.needs[1] and internal.layer_norm_grad(grad, a, gain, eps),
        step.needs[2] and lumat.layer_norm(a, grad, lumat.zeros(1, a:ncol(), placement(a)), eps),
        grad
    end,
  },
}
