--- The gradient rules of attention, rope and rms_norm.
local core = require "lumat.native"
local snapshot = require "lumat.grad.snapshot"

local lumat, internal = core.module, core.internal

--- The slot of the matrix that was cut into q, k and v, if they are all its columns in that order.
---@param needs table<integer, lumat.Slot>
---@return lumat.Slot?
local function common_source(needs)
  local source, next_col = nil, 1
  for k = 1, 3 do
    local part = needs[k] --[[@as lumat.Step]]
    if not (part and part.rule and part.rule.view == core.matrix_methods.cols) then
      return nil
    end
    source = source or part.needs[1]
    if part.needs[1] ~= source or part[2] ~= next_col then
      return nil
    end
    next_col = next_col + part.ncol
  end
  return next_col > source.ncol and source or nil
end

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
      local normalizers, source = saved.normalizers, common_source(step.needs)
      if source then
        step.needs[1] = source
        local of_all, of_bias =
          internal.attention_grad(grad, output, normalizers, q, k, v, opts, seed, draws, true)
        return of_all, nil, nil, nil, of_bias
      end
      local of_q, of_k, of_v, of_bias =
        internal.attention_grad(grad, output, normalizers, q, k, v, opts, seed, draws)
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
