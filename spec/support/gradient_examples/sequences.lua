-- Examples of recurrent layers and the CTC loss for spec/grad/rules_spec.lua.
local internal = require("lumat.native").internal

return function(example)
  local lengths = { 1, 0, 3 }
  for cell, blocks in pairs { LSTM = { gates = 4, state = 2 }, GRU = { gates = 3, state = 1 } } do
    local shapes = { { blocks.gates, 1 }, { 1, blocks.gates }, { 4, blocks.gates } }
    shapes[4] = { #lengths, blocks.state }
    example("recur", "as an " .. cell, shapes, function(weight, bias, projected, state)
      return (internal.recur(cell, lengths, cell == "GRU", weight, bias, projected, state))
    end)
  end
  example("ctc_loss", "of scores that are not normalized", { { 6, 3 } }, function(scores)
    return (internal.ctc_loss(scores, { 4, 0, 2 }, { 1, 1, 3, 3 }, { 3, 0, 1 }, 2))
  end)
end
