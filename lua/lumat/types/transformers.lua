---@meta
-- luacheck: no max comment line length
--- The transformer layers of lumat.nn, and their cache.

---@class nn.KVCache
---@field append fun(self: nn.KVCache, layer: nn.Layer, keys: lumat.Matrix, values: lumat.Matrix): (keys: lumat.Matrix, values: lumat.Matrix)
---@field length fun(self: nn.KVCache, layer?: nn.Layer): integer
---@field truncate fun(self: nn.KVCache, length: integer): nn.KVCache

---@class nn.AttentionInputs
---@field cache? nn.KVCache
---@field memory? lumat.Matrix what gives the keys and values, in place of the input
---@field memory_lengths? integer[]

---@class nn.MultiheadAttention: nn.Layer
---@field in_proj_weight lumat.Matrix
---@field in_proj_bias? lumat.Matrix
---@field out_proj nn.WeightedLayer
---@overload fun(x: lumat.Matrix, lengths?: integer[], opts?: nn.AttentionInputs): (y: lumat.Matrix, lengths: integer[]?)

---@class nn.TransformerOptions
---@field dim_feedforward? integer
---@field dropout? number
---@field activation? "relu"|"gelu"|nn.Layer|function
---@field layer_norm_eps? number
---@field norm_first? boolean
---@field bias? boolean
---@field causal? boolean

---@class nn.TransformerEncoderLayer: nn.Layer
---@field self_attn nn.MultiheadAttention
---@field linear1 nn.WeightedLayer
---@field linear2 nn.WeightedLayer
---@field norm1 nn.WeightedLayer
---@field norm2 nn.WeightedLayer
---@overload fun(x: lumat.Matrix, lengths?: integer[], opts?: { cache?: nn.KVCache }): (y: lumat.Matrix, lengths: integer[]?)

---@class nn
---@field KVCache fun(model: nn.Layer): nn.KVCache
---@field MultiheadAttention fun(size: integer, heads: integer, opts?: { causal?: boolean, bias?: boolean, dropout?: number }): nn.MultiheadAttention
---@field RMSNorm fun(size: integer, opts?: { eps?: number }): nn.WeightedLayer
---@field SiLU fun(): nn.Layer
---@field TransformerEncoderLayer fun(size: integer, heads: integer, opts?: nn.TransformerOptions): nn.TransformerEncoderLayer
