--- Self-attention, then a feed-forward network, each with a residual connection and a LayerNorm.
local Dropout = require "lumat.nn.layers.dropout"
local KVCache = require "lumat.nn.kv_cache"
local Layer = require "lumat.nn.layer"
local LayerNorm = require "lumat.nn.layers.layer_norm"
local Linear = require "lumat.nn.layers.linear"
local MultiheadAttention = require "lumat.nn.layers.attention.multihead_attention"
local attention_options = require "lumat.nn.layers.attention.call_options"
local check = require "lumat.check"
local lumat = require "lumat"

local NAME = "TransformerEncoderLayer"

local TransformerEncoderLayer = Layer.class(NAME)
TransformerEncoderLayer.takes_geometry = true

local ACTIVATIONS = { relu = lumat.relu, gelu = lumat.gelu }
local ACTIVATION = check.kind('"relu", "gelu", a function or a layer', function(value)
  return ACTIVATIONS[value] ~= nil or type(value) == "function" or Layer.KIND.accepts(value)
end)

local OPTIONS = {
  dim_feedforward = { check.SIZE, 2048 },
  dropout = { check.FRACTION, 0.1 },
  activation = { ACTIVATION, "relu" },
  layer_norm_eps = { check.NOT_NEGATIVE, 1e-5 },
  norm_first = { check.BOOLEAN, false },
  bias = { check.BOOLEAN, true },
  causal = { check.BOOLEAN, false },
}
local CALL_OPTIONS = { cache = { KVCache.KIND } }

---@param size integer
---@param heads integer
---@param ... nn.TransformerOptions? the options
function TransformerEncoderLayer:init(size, heads, ...)
  local opts = check.options(NAME, OPTIONS, ...)
  self.self_attn = MultiheadAttention(
    size,
    heads,
    { causal = opts.causal, bias = opts.bias, dropout = opts.dropout }
  )
  self.linear1 = Linear(size, opts.dim_feedforward, { bias = opts.bias })
  self.linear2 = Linear(opts.dim_feedforward, size, { bias = opts.bias })
  self.norm1 = LayerNorm(size, { eps = opts.layer_norm_eps, bias = opts.bias })
  self.norm2 = LayerNorm(size, { eps = opts.layer_norm_eps, bias = opts.bias })
  self.dropout = Dropout(opts.dropout)
  self.activation = ACTIVATIONS[opts.activation] or opts.activation
  self.norm_first = opts.norm_first
end

---@return string
function TransformerEncoderLayer:settings_text()
  return self.self_attn:settings_text()
end

---@param x lumat.Matrix
---@return lumat.Matrix
function TransformerEncoderLayer:feed_forward(x)
  return self.linear2(self.dropout(self.activation(self.linear1(x))))
end

---@param x lumat.Matrix
---@param lengths? integer[]
---@param ... { cache: nn.KVCache? }? the options
---@return lumat.Matrix y, integer[]? lengths
function TransformerEncoderLayer:forward(x, lengths, ...)
  local opts = attention_options(NAME, CALL_OPTIONS, lengths, ...)
  if self.norm_first then
    x = x + self.dropout(self.self_attn(self.norm1(x), lengths, opts))
    return x + self.dropout(self:feed_forward(self.norm2(x))), lengths
  end
  x = self.norm1(x + self.dropout(self.self_attn(x, lengths, opts)))
  return self.norm2(x + self.dropout(self:feed_forward(x))), lengths
end

return TransformerEncoderLayer
