--- BERT, as an encoder and as a classifier of texts or of pairs.
local Batch = require "lumat.models.batch"
local Encoder = require "lumat.models.encoder"
local activations = require "lumat.models.blocks.activations"
local check = require "lumat.check"
local lumat = require "lumat"
local nn = require "lumat.nn"
local settings = require "lumat.models.loading.settings"

local CONFIG = {
  vocab_size = { check.SIZE, 30522 },
  hidden_size = { check.SIZE, 768 },
  intermediate_size = { check.SIZE, 3072 },
  num_hidden_layers = { settings.LAYER_COUNT, 12 },
  num_attention_heads = { check.SIZE, 12 },
  max_position_embeddings = { check.SIZE, 512 },
  type_vocab_size = { check.SIZE, 2 },
  hidden_act = { activations.NAME, "gelu" },
  layer_norm_eps = { check.NOT_NEGATIVE, 1e-12 },
  hidden_dropout_prob = { check.FRACTION, 0.1 },
  classifier_dropout = { check.FRACTION, optional = true },
  position_embedding_type = settings.only("absolute"),
  settings.each(settings.only(false), "is_decoder is_causal add_cross_attention"),
  settings.not_implemented "pruned_heads",
  settings.harmless "attention_probs_dropout_prob", -- training drops no attention weights
  -- For heads that are not loaded, and for generating.
  settings.harmless "tie_word_embeddings bos_token_id eos_token_id is_encoder_decoder",
}

local Embeddings = nn.class("BertEmbeddings")

---@param config table
function Embeddings:init(config)
  local size = config.hidden_size
  self.word_embeddings = nn.Embedding(config.vocab_size, size)
  self.position_embeddings = nn.Embedding(config.max_position_embeddings, size)
  self.token_type_embeddings = nn.Embedding(config.type_vocab_size, size)
  self.LayerNorm = nn.LayerNorm(size, { eps = config.layer_norm_eps })
  self.dropout = nn.Dropout(config.hidden_dropout_prob)
end

---@param batch lumat.Batch
---@return lumat.Matrix
function Embeddings:forward(batch)
  local x = self.word_embeddings(batch.ids) + self.token_type_embeddings(batch.types or { 1 })
  return self.dropout(self.LayerNorm(x + self.position_embeddings(batch:positions())))
end

--- The end of both halves of a layer: a projection, added to that half's input and normalized.
local Output = nn.class("BertOutput")

---@param config table
---@param input_size integer
function Output:init(config, input_size)
  self.dense = nn.Linear(input_size, config.hidden_size)
  self.dropout = nn.Dropout(config.hidden_dropout_prob)
  self.LayerNorm = nn.LayerNorm(config.hidden_size, { eps = config.layer_norm_eps })
end

---@param x lumat.Matrix
---@param residual lumat.Matrix
---@return lumat.Matrix
function Output:forward(x, residual)
  return self.LayerNorm(self.dropout(self.dense(x)) + residual)
end

local Block = nn.class("BertLayer")

---@param config table
function Block:init(config)
  local size, inner = config.hidden_size, config.intermediate_size
  local query, key, value = nn.Linear(size, size), nn.Linear(size, size), nn.Linear(size, size)
  self.attention =
    { self = { query = query, key = key, value = value }, output = Output(config, size) }
  self.intermediate = { dense = nn.Linear(size, inner) }
  self.output = Output(config, inner)
  self.heads, self.activation = config.num_attention_heads, activations.of[config.hidden_act]
end

---@param x lumat.Matrix
---@param lengths integer[]
---@return lumat.Matrix
function Block:forward(x, lengths)
  local project, opts = self.attention.self, { heads = self.heads, lengths = lengths }
  local attended = lumat.attention(project.query(x), project.key(x), project.value(x), opts)
  x = self.attention.output(attended, x)
  return self.output(self.activation(self.intermediate.dense(x)), x)
end

local Bert = nn.class("BERT", Encoder)
Bert.base_name = "bert"
Bert.unused = { "^cls%.", "^embeddings%.position_ids$" }

local CLASSIFIER = "BertForSequenceClassification"

---@param folder lumat.ModelFolder
function Bert:init(folder)
  local class =
    folder:architecture("BertModel", CLASSIFIER, "BertForMaskedLM", "BertForPreTraining")
  local config = folder:settings("config.json", CONFIG)
  local size = config.hidden_size
  folder:quotient(config, "hidden_size", "num_attention_heads")

  Encoder.init(self, folder, config.max_position_embeddings)
  local body = class == CLASSIFIER and {} or self
  body.embeddings, body.encoder = Embeddings(config), { layer = {} }
  for k = 1, config.num_hidden_layers do
    body.encoder.layer[k] = Block(config)
  end
  if class == CLASSIFIER or folder:has_tensor("pooler%.dense") then
    body.pooler = { dense = nn.Linear(size, size) }
  end
  if class == CLASSIFIER then
    self.bert = body
    self:read_labels(folder)
    self.dropout = nn.Dropout(config.classifier_dropout or config.hidden_dropout_prob)
    self.classifier = nn.Linear(size, #self.labels)
  end
end

---@return nn.Class
function Bert:token_embeddings()
  return (self.bert or self).embeddings.word_embeddings
end

---@param set lumat.SetSetting
function Bert:update_settings(set)
  Encoder.update_settings(self, set)
  set("config.json", "architectures", { self.classifier and CLASSIFIER or "BertModel" })
  set("config.json", "num_hidden_layers", #(self.bert or self).encoder.layer)
end

---@param batch lumat.Batch
---@return lumat.Matrix
function Bert:states(batch)
  local body = self.bert or self
  local x = lumat.scope(body.embeddings, batch)
  for _, layer in ipairs(body.encoder.layer) do
    x = lumat.scope(layer, x, batch.lengths)
  end
  return x
end

--- A classifier's row for each sequence.
---@param states lumat.Matrix
---@param lengths integer[]
---@return lumat.Matrix
function Bert:logits(states, lengths)
  local pooler = (self.bert or self).pooler
  if not pooler then
    check.fail("BERT:classify", "the model has no pooler, which a classifier reads")
  end
  local pooled = pooler.dense(states:take_rows((Batch.bounds(lengths)))):tanh()
  return self.classifier(self.dropout and self.dropout(pooled) or pooled)
end

return Bert
