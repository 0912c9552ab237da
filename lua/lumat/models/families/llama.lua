--- Llama, and the models that share its layout, such as SmolLM2.
local blocks = require "lumat.models.blocks"
local nn = require "lumat.nn"

local settings = blocks.settings

local llama = {
  name = "Llama",
  architectures = { "LlamaForCausalLM", "LlamaModel" },
  prefix = "model",
  unused = { "%.rotary_emb%.inv_freq$" },
  context_key = "max_position_embeddings",
  gguf = { architecture = "llama", interleaves_heads = true, has_rope_factors = true },
}

llama.config = {
  vocab_size = { settings.SIZE, 32000 },
  hidden_size = { settings.SIZE, 4096 },
  intermediate_size = { settings.SIZE, 11008 },
  num_hidden_layers = { settings.LAYER_COUNT, 32 },
  num_attention_heads = { settings.SIZE, 32 },
  num_key_value_heads = { settings.SIZE, optional = true },
  head_dim = { settings.SIZE, optional = true },
  max_position_embeddings = { settings.SIZE, 2048 },
  hidden_act = { blocks.activations.NAME, "silu" },
  rms_norm_eps = { settings.NOT_NEGATIVE, 1e-6 },
  attention_bias = { settings.BOOLEAN, false },
  mlp_bias = { settings.BOOLEAN, false },
  tie_word_embeddings = { settings.BOOLEAN, false },
  attention_dropout = { settings.FRACTION, 0 },
  settings.harmless "pretraining_tp", -- it only cuts products into parts
}

---@param config table
---@return nn.Layer
local function norm(config)
  return nn.RMSNorm(config.hidden_size, { eps = config.rms_norm_eps })
end

---@param config table
---@return nn.Class
local function attention(config)
  local heads, kv_heads = config.num_attention_heads, config.num_key_value_heads
  local size, head_size, opts =
    config.hidden_size, config.head_dim, { bias = config.attention_bias }
  return blocks.Attention {
    query = { "q_proj", nn.Linear(size, heads * head_size, opts) },
    key = { "k_proj", nn.Linear(size, kv_heads * head_size, opts) },
    value = { "v_proj", nn.Linear(size, kv_heads * head_size, opts) },
    output = { "o_proj", nn.Linear(heads * head_size, size, opts) },
    heads = heads,
    kv_heads = kv_heads,
    causal = true,
    rope = config.rope,
    attention_dropout = config.attention_dropout,
  }
end

---@param config table
---@return nn.Class
local function feed_forward(config)
  local size, inner, opts = config.hidden_size, config.intermediate_size, { bias = config.mlp_bias }
  return blocks.FeedForward {
    gate = { "gate_proj", nn.Linear(size, inner, opts) },
    up = { "up_proj", nn.Linear(size, inner, opts) },
    activation = blocks.activations.of[config.hidden_act],
    down = { "down_proj", nn.Linear(inner, size, opts) },
  }
end

---@param config table
---@return nn.Class
local function layer(config)
  return blocks.TransformerLayer {
    norm_first = true,
    attention_norm = { "input_layernorm", norm(config) },
    attention = { "self_attn", attention(config) },
    feed_forward_norm = { "post_attention_layernorm", norm(config) },
    feed_forward = { "mlp", feed_forward(config) },
  }
end

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function llama.build(config, folder)
  config.num_key_value_heads = config.num_key_value_heads or config.num_attention_heads
  config.head_dim = config.head_dim or folder:quotient(config, "hidden_size", "num_attention_heads")
  folder:quotient(config, "num_attention_heads", "num_key_value_heads")
  config.rope = blocks.rope(folder, config.head_dim)
  local tokens = nn.Embedding(config.vocab_size, config.hidden_size)
  return blocks.LanguageModel(folder, {
    context = config.max_position_embeddings,
    token_embeddings = { "model.embed_tokens", tokens },
    layers = { "model.layers", blocks.layers(config.num_hidden_layers, layer, config) },
    final_norm = { "model.norm", norm(config) },
    head = { "lm_head" },
    is_tied = config.tie_word_embeddings,
  })
end

---@param model nn.Class
---@return table
function llama.config_of(model)
  return { num_hidden_layers = #model.model.layers }
end

return llama
