--- Attention between projections of the input, or from the input to a second one, the memory.
local KVCache = require "lumat.nn.kv_cache"
local Layer = require "lumat.nn.layer"
local Linear = require "lumat.nn.layers.linear"
local attention_options = require "lumat.nn.layers.attention.call_options"
local check = require "lumat.check"
local check_input = require "lumat.nn.layers.check_input"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local weights = require "lumat.nn.weights"

local NAME = "MultiheadAttention"

local MultiheadAttention = Layer.class(NAME)
MultiheadAttention.takes_geometry = true

local OPTIONS = {
  causal = { check.BOOLEAN, false },
  bias = { check.BOOLEAN, true },
  dropout = { check.FRACTION, 0 },
}
local CALL_OPTIONS =
  { cache = { KVCache.KIND }, memory = { check.MATRIX }, memory_lengths = { check.TABLE } }

---@param size integer
---@param heads integer
---@param ... { causal: boolean?, bias: boolean?, dropout: number? }? the options
function MultiheadAttention:init(size, heads, ...)
  self.size = check.argument(NAME, "the size", size, check.SIZE)
  self.heads = check.argument(NAME, "heads", heads, check.SIZE)
  local opts = check.options(NAME, OPTIONS, ...)
  if size % heads ~= 0 then
    check.fail(NAME, "%s heads do not divide the size %s", heads, size)
  end
  self.causal, self.dropout = opts.causal, opts.dropout
  -- Xavier's bound, √(6 / (inputs + outputs)).
  self.in_proj_weight = weights.matrix(3 * size, size, (size + 3 * size) / 6)
  self.out_proj = Linear(size, size, { bias = opts.bias })
  if opts.bias then
    self.in_proj_bias = members.parameter(lumat.zeros(1, 3 * size), { dims = 1 })
    self.out_proj.bias:fill(0)
  end
end

---@return string
function MultiheadAttention:settings_text()
  return ("%d, %d%s"):format(self.size, self.heads, self.causal and ", causal" or "")
end

--- The queries of `x`, and the keys and values of `memory`.
---@param x lumat.Matrix
---@param memory? lumat.Matrix `x` unless given
---@return lumat.Matrix q, lumat.Matrix k, lumat.Matrix v
function MultiheadAttention:project(x, memory)
  local n, weight, bias = self.size, self.in_proj_weight, self.in_proj_bias
  check_input(self, x, weight)
  if not memory then
    local qkv = lumat.linear(x, weight, bias)
    return qkv:cols(1, n), qkv:cols(n + 1, 2 * n), qkv:cols(2 * n + 1, 3 * n)
  elseif memory:ncol() ~= n then
    check.fail(NAME, "the memory is %s, but must have %d columns", check.shape(memory), n)
  end
  local q = lumat.linear(x, weight:rows(1, n), bias and bias:cols(1, n))
  local kv = lumat.linear(memory, weight:rows(n + 1, 3 * n), bias and bias:cols(n + 1, 3 * n))
  return q, kv:cols(1, n), kv:cols(n + 1, 2 * n)
end

---@param x lumat.Matrix
---@param lengths? integer[]
---@param ... nn.AttentionInputs? the options
---@return lumat.Matrix y, integer[]? lengths
function MultiheadAttention:forward(x, lengths, ...)
  local opts = attention_options(NAME, CALL_OPTIONS, lengths, ...)
  local sequences = type(lengths) == "table" and #lengths or 1
  if opts.memory and sequences > 1 and not opts.memory_lengths then
    check.fail(NAME, "there are %d lengths, so the memory needs memory_lengths", sequences)
  elseif opts.memory_lengths and not opts.memory then
    check.fail(NAME, "memory_lengths is given, but no memory")
  end
  local q, k, v = self:project(x, opts.memory)
  local key_lengths = opts.memory and (opts.memory_lengths or { k:nrow() })
  if opts.cache then
    if opts.memory or not self.causal then
      check.fail(NAME, "a cache needs a layer with causal = true, and no memory")
    elseif sequences > 1 then
      check.fail(NAME, "a cache holds one sequence, but there are %d lengths", sequences)
    end
    k, v = opts.cache:append(self, k, v)
    key_lengths = { k:nrow() }
  end
  local dropout = self.training and self.dropout or 0
  local attended = lumat.attention(q, k, dropout < 1 and v or v * 0, {
    heads = self.heads,
    causal = self.causal,
    dropout = dropout < 1 and dropout or 0,
    lengths = lengths,
    key_lengths = key_lengths,
  })
  return self.out_proj(attended), lengths
end

return MultiheadAttention
