--- Whisper: an encoder of 30 seconds of sound, and a decoder that writes down what was said.
local SpeechModel = require "lumat.models.speech.model"
local blocks = require "lumat.models.blocks"
local nn = require "lumat.nn"

local settings = blocks.settings

local whisper = {
  name = "Whisper",
  architectures = { "WhisperForConditionalGeneration", "WhisperModel" },
  prefix = "model",
}

whisper.config = {
  vocab_size = { settings.SIZE, 51865 },
  num_mel_bins = { settings.SIZE, 80 },
  d_model = { settings.SIZE, 384, alias = "hidden_size" },
  activation_function = { blocks.activations.NAME, "gelu" },
  tie_word_embeddings = { settings.BOOLEAN, true },
  encoder_layers = { settings.LAYER_COUNT, 4, alias = "num_hidden_layers" },
  encoder_attention_heads = { settings.SIZE, 6, alias = "num_attention_heads" },
  encoder_ffn_dim = { settings.SIZE, 1536 },
  max_source_positions = { settings.SIZE, 1500 },
  decoder_layers = { settings.LAYER_COUNT, 4 },
  decoder_attention_heads = { settings.SIZE, 6 },
  decoder_ffn_dim = { settings.SIZE, 1536 },
  max_target_positions = { settings.SIZE, 448 },
  pad_token_id = { settings.TOKEN_ID, 50256 },
  settings.each({ settings.FRACTION, 0 }, "dropout activation_dropout attention_dropout"),
  settings.each(settings.only(true), "is_encoder_decoder is_causal"),
  scale_embedding = settings.only(false),
  settings.not_implemented "num_key_value_heads", -- a third name for the encoder's heads
  -- Training drops no layers, and masks no features.
  settings.harmless [[
    encoder_layerdrop decoder_layerdrop apply_spec_augment init_std
    mask_time_prob mask_time_length mask_time_min_masks
    mask_feature_prob mask_feature_length mask_feature_min_masks
  ]],
  -- For the classifier of sounds, and for the times of single tokens.
  settings.harmless "use_weighted_layer_sum classifier_proj_size median_filter_width",
  -- Those of generation_config.json count.
  settings.harmless [[
    bos_token_id eos_token_id decoder_start_token_id suppress_tokens begin_suppress_tokens
    max_length
  ]],
}

--- The description of either kind of attention.
---@param config table
---@param heads integer
---@param causal? boolean
---@return table
local function attention(config, heads, causal)
  local size = config.d_model
  return {
    query = { "q_proj", nn.Linear(size, size) },
    key = { "k_proj", nn.Linear(size, size, { bias = false }) },
    value = { "v_proj", nn.Linear(size, size) },
    output = { "out_proj", nn.Linear(size, size) },
    dropout = { "dropout", nn.Dropout(config.dropout) },
    heads = heads,
    causal = causal,
    attention_dropout = config.attention_dropout,
  }
end

---@param config table
---@param side "encoder"|"decoder"
---@return nn.Class[]
local function layers(config, side)
  local size, inner = config.d_model, config[side .. "_ffn_dim"]
  local heads, decodes = config[side .. "_attention_heads"], side == "decoder" or nil
  return blocks.layers(config[side .. "_layers"], function()
    return blocks.TransformerLayer {
      norm_first = true,
      attention_norm = { "self_attn_layer_norm", nn.LayerNorm(size) },
      attention = { "self_attn", blocks.Attention(attention(config, heads, decodes)) },
      cross_attention_norm = decodes and { "encoder_attn_layer_norm", nn.LayerNorm(size) },
      cross_attention = decodes
        and { "encoder_attn", blocks.CrossAttention(attention(config, heads)) },
      feed_forward_norm = { "final_layer_norm", nn.LayerNorm(size) },
      up = { "fc1", nn.Linear(size, inner) },
      activation = blocks.activations.of[config.activation_function],
      activation_dropout = { "activation_dropout", nn.Dropout(config.activation_dropout) },
      down = { "fc2", nn.Linear(inner, size) },
      dropout = { "dropout", nn.Dropout(config.dropout) },
    }
  end, config)
end

---@param count integer
---@param size integer
---@return nn.Class
local function positions(count, size)
  local layer = nn.Embedding(count, size) --[[@as nn.Class]]
  layer.can_be_compact = false -- it is small, and is added rather than multiplied
  return layer
end

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function whisper.build(config, folder)
  folder:quotient(config, "d_model", "encoder_attention_heads")
  folder:quotient(config, "d_model", "decoder_attention_heads")
  local size, bins, context = config.d_model, config.num_mel_bins, config.max_target_positions
  local encoder = blocks.Stack {
    layers = { "layers", layers(config, "encoder") },
    final_norm = { "layer_norm", nn.LayerNorm(size) },
  }
  local sinusoids = positions(config.max_source_positions, size)
  nn.buffer(sinusoids.weight) -- they are not trained
  return SpeechModel(folder, {
    bins = bins,
    convolution = { "model.encoder.conv1", nn.Conv1d(bins, size, 3, { padding = 1 }) },
    downsampling = { "model.encoder.conv2", nn.Conv1d(size, size, 3, { padding = 1, stride = 2 }) },
    encoder_positions = { "model.encoder.embed_positions", sinusoids },
    encoder = { "model.encoder", encoder },
    context = context,
    token_embeddings = { "model.decoder.embed_tokens", nn.Embedding(config.vocab_size, size) },
    padding_id = settings.id_of(config.pad_token_id),
    position_embeddings = { "model.decoder.embed_positions", positions(context, size) },
    embedding_dropout = { "dropout", nn.Dropout(config.dropout) },
    layers = { "model.decoder.layers", layers(config, "decoder") },
    final_norm = { "model.decoder.layer_norm", nn.LayerNorm(size) },
    head = { "proj_out" },
    is_tied = config.tie_word_embeddings,
  })
end

---@param model nn.Class
---@return table
function whisper.config_of(model)
  return {
    encoder_layers = #model.model.encoder.layers,
    num_hidden_layers = #model.model.encoder.layers, -- its other name
    decoder_layers = #model.model.decoder.layers,
  }
end

return whisper
