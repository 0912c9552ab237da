local lumat = require "lumat"
local nn = require "lumat.nn"

-- stylua: ignore
return {
  ["LayerNorm without a bias"] =
    { function() return nn.LayerNorm(2, { eps = 0.5, bias = false }) end },
  MultiheadAttention = { function() return nn.MultiheadAttention(2, 2, { causal = true }) end,
    function(layer, x) return layer(x, { 2, 1 }) end },
  ["MultiheadAttention with a memory"] = { function() return nn.MultiheadAttention(2, 1) end,
    function(layer, x) return layer(x:row(1), nil, { memory = x:rows(2, 3) }) end },
  RMSNorm = { function() return nn.RMSNorm(2, { eps = 0.5 }) end },
  SiLU = { nn.SiLU },
  TransformerEncoderLayer = { function()
    return nn.TransformerEncoderLayer(2, 1, { dim_feedforward = 3, layer_norm_eps = 0.5 })
  end, function(layer, x) lumat.seed(2) return layer(x) end },
}
