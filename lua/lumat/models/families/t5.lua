--- T5, with its later versions 1.1 and Flan-T5, which have a gate and a head of their own.
local blocks = require "lumat.models.blocks"
local nn = require "lumat.nn"

local settings = blocks.settings

local NO_BIAS = { bias = false }

local t5 = {
  name = "T5",
  architectures = { "T5ForConditionalGeneration", "T5WithLMHeadModel" },
  unused = { "coder%.embed_tokens%.", "%.EncDecAttention%.relative_attention_bias%." },
  embedding_copies = { "encoder.embed_tokens.weight", "decoder.embed_tokens.weight" },
  context_key = "n_positions",
}

local FEED_FORWARD = settings.choice('an activation, or "gated-" and one', function(name)
  return type(name) == "string" and blocks.activations.of[name:gsub("^gated%-", "")] ~= nil
end)

t5.config = {
  vocab_size = { settings.SIZE, 32128 },
  d_model = { settings.SIZE, 512, alias = "hidden_size" },
  d_kv = { settings.SIZE, 64, alias = "head_dim" },
  d_ff = { settings.SIZE, 2048 },
  num_layers = { settings.LAYER_COUNT, 6, alias = "num_hidden_layers" },
  num_decoder_layers = { settings.LAYER_COUNT, optional = true },
  num_heads = { settings.SIZE, 8, alias = "num_attention_heads" },
  n_positions = { settings.SIZE, 512 }, -- the length that it was trained for
  relative_attention_num_buckets = { settings.SIZE, 32 },
  relative_attention_max_distance = { settings.size_up_to(2 ^ 16), 128 },
  dropout_rate = { settings.FRACTION, 0.1 },
  layer_norm_epsilon = { settings.NOT_NEGATIVE, 1e-6 },
  feed_forward_proj = { FEED_FORWARD, "relu" },
  tie_word_embeddings = { settings.BOOLEAN, true },
  -- These follow from the two above, unless the file has them.
  dense_act_fn = { blocks.activations.NAME, optional = true },
  settings.each({ settings.BOOLEAN, optional = true }, "is_gated_act scale_decoder_outputs"),
  is_encoder_decoder = settings.only(true),
  settings.not_implemented "pruned_heads is_causal",
  -- For the first weights and another head. The encoder and the decoder each set the last.
  settings.harmless "initializer_factor classifier_dropout is_decoder",
}

---@param config table
---@return nn.Layer
local function norm(config)
  return nn.RMSNorm(config.d_model, { eps = config.layer_norm_epsilon })
end

--- The description of either kind of attention.
---@param config table
---@param causal? boolean
---@return table
local function attention(config, causal)
  local size, inner = config.d_model, config.num_heads * config.d_kv
  return {
    query = { "q", nn.Linear(size, inner, NO_BIAS) },
    key = { "k", nn.Linear(size, inner, NO_BIAS) },
    value = { "v", nn.Linear(size, inner, NO_BIAS) },
    output = { "o", nn.Linear(inner, size, NO_BIAS) },
    dropout = { "dropout", nn.Dropout(config.dropout_rate) },
    heads = config.num_heads,
    scale = 1,
    causal = causal,
    attention_dropout = config.dropout_rate,
  }
end

---@param config table
---@return nn.Class
local function feed_forward(config)
  local size, inner, is_gated = config.d_model, config.d_ff, config.is_gated_act
  return blocks.FeedForward {
    gate = is_gated and { "wi_0", nn.Linear(size, inner, NO_BIAS) } or nil,
    up = { is_gated and "wi_1" or "wi", nn.Linear(size, inner, NO_BIAS) },
    activation = blocks.activations.of[config.dense_act_fn],
    activation_dropout = { "activation_dropout", nn.Dropout(config.dropout_rate) },
    down = { "wo", nn.Linear(inner, size, NO_BIAS) },
    dropout = { "dropout", nn.Dropout(config.dropout_rate) },
  }
end

--- The description of the encoder, or with "decoder." before its names that of the decoder.
---@param config table
---@param count integer of layers
---@param decodes? true
---@return table
local function stack(config, count, decodes)
  local side, last = decodes and "decoder." or "", decodes and "layer.2." or "layer.1."
  local layers = blocks.layers(count, function()
    return blocks.TransformerLayer {
      norm_first = true,
      attention_norm = { "layer.0.layer_norm", norm(config) },
      attention = { "layer.0.SelfAttention", blocks.Attention(attention(config, decodes)) },
      cross_attention_norm = decodes and { "layer.1.layer_norm", norm(config) },
      cross_attention = decodes
        and { "layer.1.EncDecAttention", blocks.CrossAttention(attention(config)) },
      feed_forward_norm = { last .. "layer_norm", norm(config) },
      feed_forward = { last .. "DenseReluDense", feed_forward(config) },
    }
  end, config)
  local bias = blocks.PositionBias(config.num_heads, {
    count = config.relative_attention_num_buckets,
    max_distance = config.relative_attention_max_distance,
    causal = decodes,
  })
  return {
    layers = { side .. "block", layers },
    position_bias = { side .. "block.0.layer.0.SelfAttention.relative_attention_bias", bias },
    final_norm = { side .. "final_layer_norm", norm(config) },
    final_dropout = { side .. "dropout", nn.Dropout(config.dropout_rate) },
  }
end

--- The settings with those that follow from others.
---@param config table
---@param folder lumat.ModelFolder
---@return table
local function completed(config, folder)
  local buckets = config.relative_attention_num_buckets
  if buckets < 4 or buckets >= 2 * config.relative_attention_max_distance then
    local format = "relative_attention_num_buckets = %d must be from 4 to below twice the distance"
    folder:refuse("config.json", format, buckets)
  end
  local activation, gates = config.feed_forward_proj:gsub("^gated%-", "")
  local implied = {
    num_decoder_layers = config.num_layers,
    dense_act_fn = config.feed_forward_proj == "gated-gelu" and "gelu_new" or activation,
    is_gated_act = gates > 0,
    scale_decoder_outputs = config.tie_word_embeddings,
  }
  return blocks.joined(implied, config)
end

---@param given table
---@param folder lumat.ModelFolder
---@return nn.Class
function t5.build(given, folder)
  local config = completed(given, folder)
  local model = blocks.joined(stack(config, config.num_decoder_layers, true), {
    encoder = { "encoder", blocks.Stack(stack(config, config.num_layers)) },
    context = config.n_positions,
    token_embeddings = { "shared", nn.Embedding(config.vocab_size, config.d_model) },
    embedding_dropout = { "dropout", nn.Dropout(config.dropout_rate) },
    head = { "lm_head" },
    head_scale = config.scale_decoder_outputs and config.d_model ^ -0.5 or nil,
    is_tied = true, -- unless the file has another head, as in transformers
  })
  return blocks.Seq2SeqModel(folder, model)
end

---@param model nn.Class
---@return table
function t5.config_of(model)
  return {
    architectures = { t5.architectures[1] },
    num_layers = #model.encoder.block,
    num_hidden_layers = #model.encoder.block, -- its other name
    num_decoder_layers = #model.decoder.block,
    scale_decoder_outputs = model.head_scale ~= nil,
  }
end

return t5
