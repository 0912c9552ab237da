--- Gemma 3's text model: Llama with norms of the heads and after each sublayer, in which most
--- layers attend only within a window, and have their own rope.
local blocks = require "lumat.models.blocks"
local llama = require "lumat.models.families.llama"
local lumat = require "lumat"
local nn = require "lumat.nn"

local layer_types, parts, settings = blocks.layer_types, llama.parts, blocks.settings

local gemma = blocks.joined(llama, {
  name = "Gemma3",
  architectures = { "Gemma3ForCausalLM", "Gemma3TextModel" },
  config_of = layer_types.config_of,
})

gemma.config = {
  llama.config,
  settings.harmless "hidden_act mlp_bias attn_logit_softcapping", -- Gemma 3 does not act on them
  settings.not_implemented "final_logit_softcapping",
  vocab_size = { settings.SIZE, 262208 },
  hidden_size = { settings.SIZE, 2304 },
  intermediate_size = { settings.SIZE, 9216 },
  num_hidden_layers = { settings.LAYER_COUNT, 26 },
  num_attention_heads = { settings.SIZE, 8 },
  num_key_value_heads = { settings.SIZE, 4 },
  head_dim = { settings.SIZE, 256 },
  max_position_embeddings = { settings.SIZE, 131072 },
  hidden_activation = { blocks.activations.NAME, "gelu_pytorch_tanh" },
  pad_token_id = { settings.TOKEN_ID, 0 },
  tie_word_embeddings = { settings.BOOLEAN, true },
  query_pre_attn_scalar = { settings.POSITIVE, 256 },
  layer_types = layer_types.RULE,
  sliding_window_pattern = { settings.SIZE, 6 },
  rope_theta = { settings.POSITIVE, 1000000 },
  rope_local_base_freq = { settings.POSITIVE, 10000 },
  use_bidirectional_attention = settings.only(false),
}

--- Its weight is the gain less 1.
local GemmaNorm = nn.class("GemmaNorm", nn.RMSNorm --[[@as nn.Class]])

---@param x lumat.Matrix
---@return lumat.Matrix
function GemmaNorm:forward(x)
  return lumat.rms_norm(x, self.weight + 1, self.eps)
end

---@param config table
---@param name string
---@param size? integer
---@return lumat.Part
local function norm(config, name, size)
  return { name, GemmaNorm(size or config.hidden_size, { eps = config.rms_norm_eps }) }
end

---@param config table
---@param number integer
---@return nn.Class
local function layer(config, number)
  local attention = parts.attention(config, {
    query_norm = norm(config, "q_norm", config.head_dim),
    key_norm = norm(config, "k_norm", config.head_dim),
    scale = config.query_pre_attn_scalar ^ -0.5,
    window = config.windows[number] or nil,
    rope = config.windows[number] and config.local_rope or config.rope,
  })
  return parts.layer(config, attention, {
    attention_norm = norm(config, "input_layernorm"),
    attention_output = norm(config, "post_attention_layernorm"),
    feed_forward_norm = norm(config, "pre_feedforward_layernorm"),
    feed_forward_output = norm(config, "post_feedforward_layernorm"),
  })
end

--- Adds the `windows`, and the rope of both types of layers.
---@param config table
---@param folder lumat.ModelFolder
local function read_layers(config, folder)
  config.sliding_window = layer_types.sliding_window(folder)
  config.windows = layer_types.windows(config, folder, config.sliding_window, function(number)
    return number % config.sliding_window_pattern ~= 0
  end)
  config.rope, config.rope_theta = blocks.rope(
    folder,
    config.head_dim,
    { layer_type = layer_types.FULL, theta = config.rope_theta }
  )
  config.local_rope, config.rope_local_base_freq = blocks.rope(folder, config.head_dim, {
    layer_type = layer_types.SLIDING,
    theta = config.rope_local_base_freq,
    ignores_scaling = true,
  })
end

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function gemma.build(config, folder)
  config.hidden_act, config.mlp_bias = config.hidden_activation, false
  read_layers(config, folder)
  return parts.model(config, folder, layer, {
    embedding_scale = math.sqrt(config.hidden_size),
    final_norm = norm(config, "model.norm"),
    has_windows = true,
  })
end

gemma.gguf = {
  architecture = "gemma3",
  norm_offset = 1,
  dropped = llama.gguf.dropped .. " layer_types",
  keys = {
    rope_theta = { "rope.freq_base", "float" },
    rope_local_base_freq = { "rope.freq_base_swa", "float", optional = true },
    sliding_window = { "attention.sliding_window", "uint32", optional = true },
    sliding_window_pattern = { "attention.sliding_window_pattern", "uint32", optional = true },
  },
  tensors = {
    post_attention_layernorm = "post_attention_norm",
    pre_feedforward_layernorm = "ffn_norm",
    post_feedforward_layernorm = "post_ffw_norm",
  },
}

--- GGUF has no key for the scale of the scores. llama.cpp knows the one model that has its own.
---@param values table
function gemma.gguf.after_reading(values)
  local is_27b = values.num_hidden_layers == 62
  values.query_pre_attn_scalar = is_27b and values.hidden_size / values.num_attention_heads
    or values.head_dim
  values.sliding_window_pattern = not values.sliding_window and 1 or values.sliding_window_pattern
end

---@param values table
---@param folder lumat.GgufFolder
function gemma.gguf.before_writing(values, folder)
  read_layers(values, folder)
  if values.local_rope.frequencies then
    folder:fail("GGUF cannot hold a scaled rope for sliding_attention")
  end
  values.sliding_window_pattern = 1
  while values.windows[values.sliding_window_pattern] do
    values.sliding_window_pattern = values.sliding_window_pattern + 1
  end
end

return gemma
