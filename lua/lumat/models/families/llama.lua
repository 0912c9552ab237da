--- Llama, and the models that share its layout, such as SmolLM2. Its relatives are built of the
--- same `parts`, and give in `changes` what they describe otherwise.
local blocks = require "lumat.models.blocks"
local nn = require "lumat.nn"

local settings = blocks.settings

local parts = {}
local llama = {
  name = "Llama",
  architectures = { "LlamaForCausalLM", "LlamaModel" },
  prefix = "model",
  unused = { "%.rotary_emb%.inv_freq$" },
  context_key = "max_position_embeddings",
  parts = parts,
}

llama.gguf = {
  architecture = "llama",
  interleaves_heads = true,
  has_rope_factors = true,
  dropped = "attention_dropout pad_token_id",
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
  pad_token_id = { settings.TOKEN_ID, optional = true },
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
function parts.norm(config)
  return nn.RMSNorm(config.hidden_size, { eps = config.rms_norm_eps })
end

---@param config table
---@param changes? table
---@return nn.Class
function parts.attention(config, changes)
  local heads, kv_heads = config.num_attention_heads, config.num_key_value_heads
  local size, head_size, opts =
    config.hidden_size, config.head_dim, { bias = config.attention_bias }
  return blocks.Attention(blocks.joined({
    query = { "q_proj", nn.Linear(size, heads * head_size, opts) },
    key = { "k_proj", nn.Linear(size, kv_heads * head_size, opts) },
    value = { "v_proj", nn.Linear(size, kv_heads * head_size, opts) },
    output = { "o_proj", nn.Linear(heads * head_size, size, opts) },
    heads = heads,
    kv_heads = kv_heads,
    causal = true,
    rope = config.rope,
    attention_dropout = config.attention_dropout,
  }, changes))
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
---@param attention nn.Class
---@param changes? table
---@return nn.Class
function parts.layer(config, attention, changes)
  return blocks.TransformerLayer(blocks.joined({
    norm_first = true,
    attention_norm = { "input_layernorm", parts.norm(config) },
    attention = { "self_attn", attention },
    feed_forward_norm = { "post_attention_layernorm", parts.norm(config) },
    feed_forward = { "mlp", feed_forward(config) },
  }, changes))
end

---@param config table
---@param folder lumat.ModelFolder
---@param layer fun(config: table, number: integer): nn.Class
---@param changes? table
---@return nn.Class
function parts.model(config, folder, layer, changes)
  config.num_key_value_heads = config.num_key_value_heads or config.num_attention_heads
  config.head_dim = config.head_dim or folder:quotient(config, "hidden_size", "num_attention_heads")
  folder:quotient(config, "num_attention_heads", "num_key_value_heads")
  config.rope = config.rope or blocks.rope(folder, config.head_dim)
  local tokens = nn.Embedding(config.vocab_size, config.hidden_size)
  return blocks.LanguageModel(
    folder,
    blocks.joined({
      context = config.max_position_embeddings,
      token_embeddings = { "model.embed_tokens", tokens },
      padding_id = settings.id_of(config.pad_token_id),
      layers = { "model.layers", blocks.layers(config.num_hidden_layers, layer, config) },
      final_norm = { "model.norm", parts.norm(config) },
      head = { "lm_head" },
      is_tied = config.tie_word_embeddings,
    }, changes)
  )
end

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function llama.build(config, folder)
  return parts.model(config, folder, function()
    return parts.layer(config, parts.attention(config))
  end)
end

---@param model nn.Class
---@return table
function llama.config_of(model)
  return { num_hidden_layers = #model.model.layers }
end

return llama
