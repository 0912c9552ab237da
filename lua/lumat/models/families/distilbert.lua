--- DistilBERT: BERT under other names, without token types.
local blocks = require "lumat.models.blocks"
local lumat = require "lumat"
local nn = require "lumat.nn"

local settings, tasks = blocks.settings, blocks.encoder_tasks

local NORM = { eps = 1e-12 }

local distilbert = {
  name = "DistilBERT",
  architectures = tasks.architectures("DistilBert"),
  prefix = "distilbert",
  unused = { "^vocab_", "^embeddings%.position_ids$" },
}

distilbert.config = {
  vocab_size = { settings.SIZE, 30522 },
  dim = { settings.SIZE, 768, alias = "hidden_size" },
  hidden_dim = { settings.SIZE, 3072 },
  n_layers = { settings.LAYER_COUNT, 6, alias = "num_hidden_layers" },
  n_heads = { settings.SIZE, 12, alias = "num_attention_heads" },
  max_position_embeddings = { settings.SIZE, 512 },
  pad_token_id = { settings.TOKEN_ID, 0 },
  activation = { blocks.activations.NAME, "gelu" },
  settings.each({ settings.FRACTION, 0.1 }, "dropout attention_dropout"),
  seq_classif_dropout = { settings.FRACTION, 0.2 },
  settings.harmless "sinusoidal_pos_embds", -- only the first weights
  settings.harmless "qa_dropout", -- for a head that is not loaded
}

---@param config table
---@return nn.Class
local function layer(config)
  local size = config.dim
  local attention = blocks.Attention {
    query = { "q_lin", nn.Linear(size, size) },
    key = { "k_lin", nn.Linear(size, size) },
    value = { "v_lin", nn.Linear(size, size) },
    output = { "out_lin", nn.Linear(size, size) },
    heads = config.n_heads,
    attention_dropout = config.attention_dropout,
  }
  local feed_forward = blocks.FeedForward {
    up = { "lin1", nn.Linear(size, config.hidden_dim) },
    activation = blocks.activations.of[config.activation],
    down = { "lin2", nn.Linear(config.hidden_dim, size) },
    dropout = { "dropout", nn.Dropout(config.dropout) },
  }
  return blocks.TransformerLayer {
    attention = { "attention", attention },
    attention_norm = { "sa_layer_norm", nn.LayerNorm(size, NORM) },
    feed_forward = { "ffn", feed_forward },
    feed_forward_norm = { "output_layer_norm", nn.LayerNorm(size, NORM) },
  }
end

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function distilbert.build(config, folder)
  folder:quotient(config, "dim", "n_heads")
  local task = tasks.read(config, folder, distilbert.prefix)
  local size, context, labels = config.dim, config.max_position_embeddings, task.labels
  local embeddings = task.body .. "embeddings."
  local dropout = task.tags_tokens and config.dropout or config.seq_classif_dropout
  return blocks.Encoder(folder, {
    context = context,
    token_embeddings = { embeddings .. "word_embeddings", nn.Embedding(config.vocab_size, size) },
    padding_id = settings.id_of(config.pad_token_id),
    position_embeddings = { embeddings .. "position_embeddings", nn.Embedding(context, size) },
    embedding_norm = { embeddings .. "LayerNorm", nn.LayerNorm(size, NORM) },
    embedding_dropout = { embeddings .. "dropout", nn.Dropout(config.dropout) },
    layers = { task.body .. "transformer.layer", blocks.layers(config.n_layers, layer, config) },
    pooler = not task.tags_tokens and { "pre_classifier", labels and nn.Linear(size, size) } or nil,
    pooler_activation = lumat.relu,
    classifier_dropout = labels and { "dropout", nn.Dropout(dropout) },
    classifier = { "classifier", labels and nn.Linear(size, #labels) },
    labels = labels,
    tags_tokens = task.tags_tokens,
  })
end

---@param model nn.Class
---@return table
function distilbert.config_of(model)
  return blocks.joined(tasks.config_of(model), { n_layers = #model:part("layers") })
end

return distilbert
