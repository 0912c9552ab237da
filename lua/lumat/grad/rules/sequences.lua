--- The gradient rules of recurrent layers and the CTC loss.
local core = require "lumat.native"

local lumat, internal = core.module, core.internal

local recur = {}

function recur.save(activations)
  return { activations = activations }
end

function recur.backward(step, grad, cell, lengths, reverse, weight)
  local activations = step.saved.activations
  local of_state, of_projected, of_recurrent =
    internal.recur_grad(cell, lengths, reverse, weight, grad, activations)
  of_recurrent = of_recurrent or of_projected -- an LSTM just adds the two
  local states_before = activations:cols(1, weight:ncol())
  local of_weight = step.needs[4] and lumat.mul(of_recurrent, states_before, 1, 0, "T")
  local of_bias = step.needs[5] and of_recurrent:colsum()
  return nil, nil, nil, of_weight, of_bias, of_projected, of_state
end

local ctc_loss = {}

function ctc_loss.save(derivatives)
  return { derivatives = derivatives }
end

function ctc_loss.backward(step, grad, _, lengths)
  local sequence_of_frame = {}
  for sequence, length in ipairs(lengths) do
    for _ = 1, length do
      sequence_of_frame[#sequence_of_frame + 1] = sequence
    end
  end
  -- An infinite loss can have an infinite or NaN gradient, which must not reach the frames.
  grad = lumat.where(lumat.eq(step.output, math.huge), 0, grad)
  return lumat.mul_elem(step.saved.derivatives, grad:take_rows(sequence_of_frame))
end

---@type table<string, lumat.Rule>
return { recur = recur, ctc_loss = ctc_loss }
