--- BERT, as an encoder and as a classifier of texts or of pairs.
local blocks = require "lumat.models.blocks"
local nn = require "lumat.nn"

local settings = blocks.settings

local CLASSIFIER = "BertForSequenceClassification"

local bert = {
  name = "BERT",
  architectures = { "BertModel", CLASSIFIER, "BertForMaskedLM", "BertForPreTraining" },
  prefix = "bert",
  unused = { "^cls%.", "^embeddings%.position_ids$" },
}

bert.config = {
  vocab_size = { settings.SIZE, 30522 },
  hidden_size = { settings.SIZE, 768 },
  intermediate_size = { settings.SIZE, 3072 },
  num_hidden_layers = { settings.LAYER_COUNT, 12 },
  num_attention_heads = { settings.SIZE, 12 },
  max_position_embeddings = { settings.SIZE, 512 },
  type_vocab_size = { settings.SIZE, 2 },
  hidden_act = { blocks.activations.NAME, "gelu" },
  layer_norm_eps = { settings.NOT_NEGATIVE, 1e-12 },
  hidden_dropout_prob = { settings.FRACTION, 0.1 },
  classifier_dropout = { settings.FRACTION, optional = true },
  position_embedding_type = settings.only("absolute"),
  settings.each(settings.only(false), "is_decoder is_causal add_cross_attention"),
  settings.not_implemented "pruned_heads",
  settings.harmless "attention_probs_dropout_prob", -- training drops no attention weights
  -- For heads that are not loaded, and for generating.
  settings.harmless "tie_word_embeddings bos_token_id eos_token_id is_encoder_decoder",
}

---@param config table
---@return nn.Layer
local function norm(config)
  return nn.LayerNorm(config.hidden_size, { eps = config.layer_norm_eps })
end

---@param config table
---@return nn.Class
local function attention(config)
  local size = config.hidden_size
  return blocks.Attention {
    query = { "self.query", nn.Linear(size, size) },
    key = { "self.key", nn.Linear(size, size) },
    value = { "self.value", nn.Linear(size, size) },
    output = { "output.dense", nn.Linear(size, size) },
    dropout = { "output.dropout", nn.Dropout(config.hidden_dropout_prob) },
    heads = config.num_attention_heads,
  }
end

---@param config table
---@return nn.Class
local function layer(config)
  local size, inner = config.hidden_size, config.intermediate_size
  return blocks.TransformerLayer {
    attention = { "attention", attention(config) },
    attention_norm = { "attention.output.LayerNorm", norm(config) },
    up = { "intermediate.dense", nn.Linear(size, inner) },
    activation = blocks.activations.of[config.hidden_act],
    down = { "output.dense", nn.Linear(inner, size) },
    dropout = { "output.dropout", nn.Dropout(config.hidden_dropout_prob) },
    feed_forward_norm = { "output.LayerNorm", norm(config) },
  }
end

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function bert.build(config, folder)
  folder:quotient(config, "hidden_size", "num_attention_heads")
  local size, dropout = config.hidden_size, config.hidden_dropout_prob
  local labels = config.architecture == CLASSIFIER and folder:labels() or nil
  local body = labels and "bert." or ""
  local function embeddings(name, count)
    return { body .. "embeddings." .. name, nn.Embedding(count, size) }
  end
  local has_pooler = labels or folder:has_tensor("pooler%.dense")
  return blocks.Encoder(folder, {
    context = config.max_position_embeddings,
    token_embeddings = embeddings("word_embeddings", config.vocab_size),
    type_embeddings = embeddings("token_type_embeddings", config.type_vocab_size),
    position_embeddings = embeddings("position_embeddings", config.max_position_embeddings),
    embedding_norm = { body .. "embeddings.LayerNorm", norm(config) },
    embedding_dropout = { body .. "embeddings.dropout", nn.Dropout(dropout) },
    layers = { body .. "encoder.layer", blocks.layers(config.num_hidden_layers, layer, config) },
    pooler = { body .. "pooler.dense", has_pooler and nn.Linear(size, size) or nil },
    classifier_dropout = labels and { "dropout", nn.Dropout(config.classifier_dropout or dropout) },
    classifier = { "classifier", labels and nn.Linear(size, #labels) },
    labels = labels,
  })
end

---@param model nn.Class
---@return table
function bert.config_of(model)
  return {
    architectures = { model.kind == "classifier" and CLASSIFIER or "BertModel" },
    num_hidden_layers = #model:part("layers"),
  }
end

return bert
