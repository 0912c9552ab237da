--- MPNet: RoBERTa without token types, whose attention also has a bias for each distance.
local blocks = require "lumat.models.blocks"
local roberta = require "lumat.models.families.roberta"

local settings, tasks = blocks.settings, blocks.encoder_tasks

local BUCKETS = { count = 32, max_distance = 128 }

---@type lumat.BertNames
local NAMES = {
  query = "attn.q",
  key = "attn.k",
  value = "attn.v",
  output = "attn.o",
  dropout = "dropout",
  norm = "LayerNorm",
}

local mpnet = {
  name = "MPNet",
  architectures = tasks.architectures("MPNet"),
  prefix = "mpnet",
  unused = roberta.unused,
  config_of = tasks.config_of,
}

mpnet.config = {
  roberta.config,
  settings.harmless "type_vocab_size classifier_dropout pad_token_id", -- MPNet does not read them
  vocab_size = { settings.SIZE, 30527 },
  relative_attention_num_buckets = settings.only(BUCKETS.count),
}

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function mpnet.build(config, folder)
  config.pad_token_id = 1
  local task = tasks.read(config, folder, mpnet.prefix)
  local model = roberta.parts.describe(config, folder, task, NAMES)
  local bias = blocks.PositionBias(config.num_attention_heads, BUCKETS)
  model.position_bias = { task.body .. "encoder.relative_attention_bias", bias }
  return blocks.Encoder(folder, model)
end

return mpnet
