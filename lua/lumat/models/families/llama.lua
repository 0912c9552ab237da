--- Llama, and the models that share its layout, such as SmolLM2.
local LanguageModel = require "lumat.models.language_model"
local activations = require "lumat.models.blocks.activations"
local check = require "lumat.check"
local lumat = require "lumat"
local nn = require "lumat.nn"
local rope_options = require "lumat.models.blocks.rope"
local settings = require "lumat.models.loading.settings"

local CONFIG = {
  vocab_size = { check.SIZE, 32000 },
  hidden_size = { check.SIZE, 4096 },
  intermediate_size = { check.SIZE, 11008 },
  num_hidden_layers = { settings.LAYER_COUNT, 32 },
  num_attention_heads = { check.SIZE, 32 },
  num_key_value_heads = { check.SIZE, optional = true },
  head_dim = { check.SIZE, optional = true },
  max_position_embeddings = { check.SIZE, 2048 },
  hidden_act = { activations.NAME, "silu" },
  rms_norm_eps = { check.NOT_NEGATIVE, 1e-6 },
  attention_bias = { check.BOOLEAN, false },
  mlp_bias = { check.BOOLEAN, false },
  tie_word_embeddings = { check.BOOLEAN, false },
  settings.harmless "attention_dropout", -- training drops no attention weights
  settings.harmless "pretraining_tp", -- it only cuts products into parts
}

local Attention = nn.class("LlamaAttention")

---@param config table
function Attention:init(config)
  local size, opts = config.hidden_size, { bias = config.attention_bias }
  self.heads, self.kv_heads = config.num_attention_heads, config.num_key_value_heads
  self.rope = config.rope
  self.q_proj = nn.Linear(size, self.heads * config.head_dim, opts)
  self.k_proj = nn.Linear(size, self.kv_heads * config.head_dim, opts)
  self.v_proj = nn.Linear(size, self.kv_heads * config.head_dim, opts)
  self.o_proj = nn.Linear(self.heads * config.head_dim, size, opts)
end

---@param x lumat.Matrix
---@param batch lumat.Batch
---@return lumat.Matrix
function Attention:forward(x, batch)
  local rope = {
    heads = self.heads,
    base = self.rope.base,
    frequencies = self.rope.frequencies,
    first = batch.first,
    lengths = not batch.cache and batch.lengths or nil,
  }
  local q = self.q_proj(x):rope(rope)
  rope.heads = self.kv_heads
  local k = self.k_proj(x):rope(rope)
  local opts = { heads = self.heads, kv_heads = self.kv_heads }
  return self.o_proj(LanguageModel.attend(self, batch, q, k, self.v_proj(x), opts))
end

local MLP = nn.class("LlamaMLP")

---@param config table
function MLP:init(config)
  local size, inner, opts = config.hidden_size, config.intermediate_size, { bias = config.mlp_bias }
  self.gate_proj, self.up_proj = nn.Linear(size, inner, opts), nn.Linear(size, inner, opts)
  self.down_proj = nn.Linear(inner, size, opts)
  self.activation = activations.of[config.hidden_act]
end

---@param x lumat.Matrix
---@return lumat.Matrix
function MLP:forward(x)
  return self.down_proj(lumat.mul_elem(self.activation(self.gate_proj(x)), self.up_proj(x)))
end

local Block = nn.class("LlamaDecoderLayer")

---@param config table
function Block:init(config)
  self.input_layernorm = nn.RMSNorm(config.hidden_size, { eps = config.rms_norm_eps })
  self.self_attn = Attention(config)
  self.post_attention_layernorm = nn.RMSNorm(config.hidden_size, { eps = config.rms_norm_eps })
  self.mlp = MLP(config)
end

---@param x lumat.Matrix
---@param batch lumat.Batch
---@param wanted_rows? integer[]
---@return lumat.Matrix
function Block:forward(x, batch, wanted_rows)
  x = x + self.self_attn(self.input_layernorm(x), batch)
  x = wanted_rows and x:take_rows(wanted_rows) or x
  return x + self.mlp(self.post_attention_layernorm(x))
end

local Llama = nn.class("Llama", LanguageModel)
Llama.base_name = "model"
Llama.unused = { "^lm_head%.weight$", "%.rotary_emb%.inv_freq$" }

---@param folder lumat.ModelFolder
function Llama:init(folder)
  folder:architecture("LlamaForCausalLM", "LlamaModel")
  local config = folder:settings("config.json", CONFIG)
  local size = config.hidden_size
  config.num_key_value_heads = config.num_key_value_heads or config.num_attention_heads
  config.head_dim = config.head_dim or folder:quotient(config, "hidden_size", "num_attention_heads")
  folder:quotient(config, "num_attention_heads", "num_key_value_heads")
  config.rope = rope_options(folder, config.head_dim)

  LanguageModel.init(self, folder, config.max_position_embeddings)
  self.model = {
    embed_tokens = nn.Embedding(config.vocab_size, size),
    layers = {},
    norm = nn.RMSNorm(size, { eps = config.rms_norm_eps }),
  }
  for k = 1, config.num_hidden_layers do
    self.model.layers[k] = Block(config)
  end
  if not config.tie_word_embeddings then
    self:add_head()
  end
end

---@return nn.Class
function Llama:token_embeddings()
  return self.model.embed_tokens
end

---@param set lumat.SetSetting
function Llama:update_settings(set)
  LanguageModel.update_settings(self, set)
  set("config.json", "num_hidden_layers", #self.model.layers)
  set("config.json", "max_position_embeddings", self.context)
end

---@param batch lumat.Batch
---@return lumat.Matrix
function Llama:states(batch)
  local x = self.model.embed_tokens(batch.ids)
  return self.model.norm(LanguageModel.run_blocks(self.model.layers, x, batch))
end

return Llama
