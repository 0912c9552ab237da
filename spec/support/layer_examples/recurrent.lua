local nn = require "lumat.nn"

-- stylua: ignore
return {
  GRU = { function() return nn.GRU(2, 1, { bidirectional = true }) end,
    function(layer, x) return select(3, layer(x, { 1, 2 })).h end },
  LSTM = { function() return nn.LSTM(2, 1, { num_layers = 2 }) end },
}
