--- The gradient rules of attention, rope and rms_norm.
local core = require "lumat.native"
local snapshot = require "lumat.grad.snapshot"

local lumat, internal = core.module, core.internal

---@type table<string, lumat.Rule>
return {
  attention = {
    hides_second_result = true,
    option_input = "bias",
    save = function(normalizers, _, _, _, opts)
      local random = opts and (opts.dropout or 0) ~= 0 and lumat.random_state() or {}
      return { normalizers = normalizers, opts = snapshot(opts), random = random }
    end,
    backward = function(step, grad, q, k, v)
      local saved = step.saved --[[@as table]]
      local output, opts, seed, draws =
        step.output, saved.opts, saved.random.seed, saved.random.draws
      local of_q, of_k, of_v, of_bias =
        internal.attention_grad(grad, output, saved.normalizers, q, k, v, opts, seed, draws)
      return of_q, of_k, of_v, nil, of_bias
    end,
  },
  rope = {
    reads_only_shapes = true,
    save = function(_, _, opts)
      return { opts = snapshot(opts) }
    end,
    backward = function(step, grad)
      return internal.rope_grad(grad, step.saved.opts)
    end,
  },
  rms_norm = {
    backward = function(step, grad, a, gain, eps)
      return step.needs[1] and internal.rms_norm_grad(grad, a, gain, eps),
        step.needs[2] and lumat.rms_norm(a, grad, eps)
    end,
  },
}
