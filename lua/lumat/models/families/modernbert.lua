--- ModernBERT: an encoder with rope and a gate, in which most layers attend only within a window.
local blocks = require "lumat.models.blocks"
local nn = require "lumat.nn"

local layer_types, settings, tasks = blocks.layer_types, blocks.settings, blocks.encoder_tasks

local modernbert = {
  name = "ModernBERT",
  architectures = tasks.architectures("ModernBert"),
  prefix = "model",
  unused = { "^decoder%.", "^head%." },
}

modernbert.config = {
  vocab_size = { settings.SIZE, 50368 },
  hidden_size = { settings.SIZE, 768 },
  intermediate_size = { settings.SIZE, 1152 },
  num_hidden_layers = { settings.LAYER_COUNT, 22 },
  num_attention_heads = { settings.SIZE, 12 },
  max_position_embeddings = { settings.SIZE, 8192 },
  pad_token_id = { settings.TOKEN_ID, 50283 },
  settings.each({ blocks.activations.NAME, "gelu" }, "hidden_activation classifier_activation"),
  norm_eps = { settings.NOT_NEGATIVE, 1e-5 },
  settings.each({ settings.BOOLEAN, false }, "norm_bias attention_bias mlp_bias classifier_bias"),
  settings.each({ settings.FRACTION, 0 }, "embedding_dropout attention_dropout mlp_dropout"),
  classifier_dropout = { settings.FRACTION, 0 },
  classifier_pooling = settings.only("cls", "mean"),
  layer_types = layer_types.RULE,
  global_attn_every_n_layers = { settings.SIZE, 3 },
  local_attention = { settings.SIZE, 128 },
  global_rope_theta = { settings.POSITIVE, 160000 },
  local_rope_theta = { settings.POSITIVE, 10000 },
  settings.not_implemented "sliding_window head_dim",
  -- For the first weights, for a head that is not loaded, and for how PyTorch computes.
  settings.harmless [[
    initializer_cutoff_factor decoder_bias sparse_prediction sparse_pred_ignore_index
    deterministic_flash_attn cls_token_id sep_token_id
  ]],
}

---@param config table
---@return nn.Layer
local function norm(config)
  return nn.LayerNorm(config.hidden_size, { eps = config.norm_eps, bias = config.norm_bias })
end

---@param config table
---@param number integer
---@return nn.Class
local function layer(config, number)
  local size, inner, window = config.hidden_size, config.intermediate_size, config.windows[number]
  local attention = blocks.Attention {
    query_key_value = { "Wqkv", nn.Linear(size, 3 * size, { bias = config.attention_bias }) },
    output = { "Wo", nn.Linear(size, size, { bias = config.attention_bias }) },
    dropout = { "out_drop", nn.Dropout(config.attention_dropout) },
    heads = config.num_attention_heads,
    window = window or nil,
    rope = window and config.local_rope or config.global_rope,
    attention_dropout = config.attention_dropout,
  }
  local feed_forward = blocks.FeedForward {
    gate_up = { "Wi", nn.Linear(size, 2 * inner, { bias = config.mlp_bias }) },
    activation = blocks.activations.of[config.hidden_activation],
    activation_dropout = { "drop", nn.Dropout(config.mlp_dropout) },
    down = { "Wo", nn.Linear(inner, size, { bias = config.mlp_bias }) },
  }
  return blocks.TransformerLayer {
    norm_first = true,
    attention_norm = number > 1 and { "attn_norm", norm(config) } or nil,
    attention = { "attn", attention },
    feed_forward_norm = { "mlp_norm", norm(config) },
    feed_forward = { "mlp", feed_forward },
  }
end

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function modernbert.build(config, folder)
  local head_size = folder:quotient(config, "hidden_size", "num_attention_heads")
  local function rope(layer_type, theta)
    return blocks.rope(folder, head_size, { layer_type = layer_type, theta = theta })
  end
  config.global_rope = rope(layer_types.FULL, config.global_rope_theta)
  config.local_rope = rope(layer_types.SLIDING, config.local_rope_theta)
  local window = math.floor(config.local_attention / 2) + 1
  config.windows = layer_types.windows(config, folder, window, function(number)
    return (number - 1) % config.global_attn_every_n_layers ~= 0
  end)
  local task, size = tasks.read(config, folder, modernbert.prefix), config.hidden_size
  local body, labels = task.body, task.labels
  return blocks.Encoder(folder, {
    context = config.max_position_embeddings,
    token_embeddings = {
      body .. "embeddings.tok_embeddings",
      nn.Embedding(config.vocab_size, size),
    },
    padding_id = settings.id_of(config.pad_token_id),
    embedding_norm = { body .. "embeddings.norm", norm(config) },
    embedding_dropout = { body .. "embeddings.drop", nn.Dropout(config.embedding_dropout) },
    layers = { body .. "layers", blocks.layers(config.num_hidden_layers, layer, config) },
    final_norm = { body .. "final_norm", norm(config) },
    pooler_mode = config.classifier_pooling,
    pooler = { "head.dense", labels and nn.Linear(size, size, { bias = config.classifier_bias }) },
    pooler_activation = blocks.activations.of[config.classifier_activation],
    pooler_norm = { "head.norm", labels and norm(config) },
    classifier_dropout = { "drop", nn.Dropout(config.classifier_dropout) },
    classifier = { "classifier", labels and nn.Linear(size, #labels) },
    labels = labels,
    tags_tokens = task.tags_tokens,
  })
end

---@param model nn.Class
---@return table
function modernbert.config_of(model)
  return blocks.joined(tasks.config_of(model), layer_types.config_of(model))
end

return modernbert
