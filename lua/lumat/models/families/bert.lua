--- BERT, whose body RoBERTa and MPNet share.
local blocks = require "lumat.models.blocks"
local nn = require "lumat.nn"

local settings, tasks = blocks.settings, blocks.encoder_tasks

local bert = {
  name = "BERT",
  architectures = tasks.architectures("Bert", "BertForPreTraining"),
  prefix = "bert",
  unused = { "^cls%.", "^embeddings%.position_ids$" },
  config_of = tasks.config_of,
  parts = {},
}

bert.config = {
  vocab_size = { settings.SIZE, 30522 },
  hidden_size = { settings.SIZE, 768 },
  intermediate_size = { settings.SIZE, 3072 },
  num_hidden_layers = { settings.LAYER_COUNT, 12 },
  num_attention_heads = { settings.SIZE, 12 },
  max_position_embeddings = { settings.SIZE, 512 },
  type_vocab_size = { settings.SIZE, 2 },
  pad_token_id = { settings.TOKEN_ID, 0 },
  hidden_act = { blocks.activations.NAME, "gelu" },
  layer_norm_eps = { settings.NOT_NEGATIVE, 1e-12 },
  settings.each({ settings.FRACTION, 0.1 }, "hidden_dropout_prob attention_probs_dropout_prob"),
  classifier_dropout = { settings.FRACTION, optional = true },
  position_embedding_type = settings.only("absolute"),
}

--- The names within a layer's `attention`.
---@alias lumat.BertNames table<"query"|"key"|"value"|"output"|"dropout"|"norm", string>

---@type lumat.BertNames
local NAMES = {
  query = "self.query",
  key = "self.key",
  value = "self.value",
  output = "output.dense",
  dropout = "output.dropout",
  norm = "output.LayerNorm",
}

---@param config table
---@return nn.Layer
local function norm(config)
  return nn.LayerNorm(config.hidden_size, { eps = config.layer_norm_eps })
end

---@param config table
---@param names lumat.BertNames
---@return nn.Class
local function layer(config, names)
  local size, inner = config.hidden_size, config.intermediate_size
  local attention = blocks.Attention {
    query = { names.query, nn.Linear(size, size) },
    key = { names.key, nn.Linear(size, size) },
    value = { names.value, nn.Linear(size, size) },
    output = { names.output, nn.Linear(size, size) },
    dropout = { names.dropout, nn.Dropout(config.hidden_dropout_prob) },
    heads = config.num_attention_heads,
    attention_dropout = config.attention_probs_dropout_prob,
  }
  return blocks.TransformerLayer {
    attention = { "attention", attention },
    attention_norm = { "attention." .. names.norm, norm(config) },
    up = { "intermediate.dense", nn.Linear(size, inner) },
    activation = blocks.activations.of[config.hidden_act],
    down = { "output.dense", nn.Linear(inner, size) },
    dropout = { "output.dropout", nn.Dropout(config.hidden_dropout_prob) },
    feed_forward_norm = { "output.LayerNorm", norm(config) },
  }
end

--- The description of the model, with a head that is one linear layer, as a tagger's is.
---@param config table
---@param folder lumat.ModelFolder
---@param task lumat.EncoderTask
---@param names? lumat.BertNames
---@return table
function bert.parts.describe(config, folder, task, names)
  folder:quotient(config, "hidden_size", "num_attention_heads")
  local size, dropout = config.hidden_size, config.hidden_dropout_prob
  local body, labels = task.body, task.labels
  local function embeddings(name, count)
    return count and { body .. "embeddings." .. name, nn.Embedding(count, size) }
  end
  local layers = blocks.layers(config.num_hidden_layers, function()
    return layer(config, names or NAMES)
  end, config)
  local pooler = folder:has_tensor("pooler%.dense") and nn.Linear(size, size) or nil
  return {
    context = config.max_position_embeddings,
    token_embeddings = embeddings("word_embeddings", config.vocab_size),
    padding_id = settings.id_of(config.pad_token_id),
    type_embeddings = embeddings("token_type_embeddings", config.type_vocab_size),
    position_embeddings = embeddings("position_embeddings", config.max_position_embeddings),
    embedding_norm = { body .. "embeddings.LayerNorm", norm(config) },
    embedding_dropout = { body .. "embeddings.dropout", nn.Dropout(dropout) },
    layers = { body .. "encoder.layer", layers },
    unused_pooler = { body .. "pooler.dense", pooler },
    classifier_dropout = labels and { "dropout", nn.Dropout(config.classifier_dropout or dropout) },
    classifier = { "classifier", labels and nn.Linear(size, #labels) },
    labels = labels,
    tags_tokens = task.tags_tokens,
  }
end

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function bert.build(config, folder)
  local task, size = tasks.read(config, folder, bert.prefix), config.hidden_size
  local model = bert.parts.describe(config, folder, task)
  if not task.tags_tokens then -- a text's classifier reads the pooler
    model.pooler, model.unused_pooler = model.unused_pooler, nil
    model.pooler[2] = task.labels and nn.Linear(size, size) or model.pooler[2]
  end
  return blocks.Encoder(folder, model)
end

return bert
