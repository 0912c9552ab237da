--- The gradient rules of cross_entropy and layer_norm.
local internal = require("lumat.native").internal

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
      local of_a, of_gain = internal.layer_norm_grad(grad, a, gain, eps, step.needs[2] and true)
      return of_a, of_gain, grad
    end,
  },
}
