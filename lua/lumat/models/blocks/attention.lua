--- Self-attention within each sequence of a batch, and over the earlier positions in its cache.
local Block = require "lumat.models.blocks.block"
local check = require "lumat.check"
local dtypes = require "lumat.dtypes"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local nn = require "lumat.nn"
local project = require "lumat.models.blocks.project"

local Attention = nn.class("Attention", Block)

Attention.DESCRIPTION = {
  query = Block.PART,
  key = Block.PART,
  value = Block.PART,
  query_key_value = Block.PART, -- one projection in place of those three
  query_norm = Block.PART, -- of each head
  key_norm = Block.PART,
  output = Block.REQUIRED_PART,
  dropout = Block.PART, -- of the output
  heads = { check.SIZE, required = true },
  kv_heads = { check.SIZE },
  scale = { check.POSITIVE },
  causal = { check.BOOLEAN, false },
  window = { check.SIZE },
  attention_dropout = { check.FRACTION, 0 }, -- of the weights
  rope = { check.TABLE }, -- from blocks.rope
}

function Attention:init(...)
  Block.init(self, ...)
  self.kv_heads = self.kv_heads or self.heads
  if
    not (self.paths.query_key_value or self.paths.query and self.paths.key and self.paths.value)
  then
    check.fail(self.class_name, "give query, key and value, or query_key_value")
  end
end

--- For lumat.nn.checkpoint.interleaving.
---@return table<nn.Class, integer> heads by the layers that make q and k
---@return boolean has_interleaved_rows
function Attention:rotated_parts()
  local query, key = self:find("query"), self:find("key")
  local heads = self.rope and query and key and { [query] = self.heads, [key] = self.kv_heads }
  return heads or {}, self.rope and self.rope.has_interleaved_rows or false
end

-- The rounding of a larger bias, such as Qwen2 has, would hide how keys differ.
local MOST_BIAS_IN_16_BITS = 16

--- Beside quantized weights, the error of a cache in 16 bits does not show. A half could overflow.
---@return lumat.DType? dtype unless it is that of the keys
function Attention:cache_dtype()
  local key = members.unwrapped(self:find("key") or self:part("query_key_value"))
  local is_quantized = key.weight and dtypes.kind(key.weight:dtype()) == "quantized"
  if is_quantized and not (key.bias and key.bias:abs():max() > MOST_BIAS_IN_16_BITS) then
    return "bfloat16"
  end
end

---@param self nn.Class
---@param x lumat.Matrix
---@return lumat.Matrix q, lumat.Matrix k, lumat.Matrix v
local function projected(self, x)
  local joint = self:part("query_key_value")
  if joint then
    return project.split(x, joint, self.heads, self.kv_heads, self.kv_heads)
  end
  return project.each(x, self:part("query"), self:part("key"), self:part("value"))
end

--- Normalizes each head of the queries or the keys, and turns it by its position.
---@param x lumat.Matrix
---@param heads integer
---@param norm? nn.Class
---@param rope? lumat.RopeOptions
---@param batch lumat.Batch
---@return lumat.Matrix
local function prepared(x, heads, norm, rope, batch)
  if norm then
    local nrow, ncol = x:shape()
    local gapless = x:stride() == ncol and x or x:clone()
    x = norm(gapless:reshape(nrow * heads, ncol / heads)):reshape(nrow, ncol)
  end
  if not rope then
    return x
  end
  return x:rope {
    heads = heads,
    base = rope.base,
    frequencies = rope.frequencies,
    interleaved = rope.interleaved,
    first = batch.first,
    lengths = batch.lengths,
  }
end

---@param x lumat.Matrix
---@param batch lumat.Batch
---@param residual? lumat.Matrix to add to the result
---@return lumat.Matrix
function Attention:forward(x, batch, residual)
  local q, k, v = projected(self, x)
  q = prepared(q, self.heads, self:part("query_norm"), self.rope, batch)
  k = prepared(k, self.kv_heads, self:part("key_norm"), self.rope, batch)
  if batch.cache then
    k, v = batch.cache:append(self, k, v)
  end
  local opts = {
    heads = self.heads,
    kv_heads = self.kv_heads,
    scale = self.scale,
    causal = self.causal,
    window = self.window,
    bias = batch.position_bias,
    dropout = self.training and self.attention_dropout or 0,
    lengths = batch.lengths,
    key_lengths = batch.cache and { k:nrow() },
  }
  local attended = batch.places and batch.places:attend(self, q, k, v, opts)
    or lumat.attention(q, k, v, opts)
  return project.output(attended, self:part("output"), self:part("dropout"), residual)
end

return Attention
