--- RoBERTa: BERT with positions that start after the padding token's, and another classifier.
local bert = require "lumat.models.families.bert"
local blocks = require "lumat.models.blocks"
local nn = require "lumat.nn"

local settings, tasks = blocks.settings, blocks.encoder_tasks

local roberta = {
  name = "RoBERTa",
  architectures = tasks.architectures("Roberta"),
  prefix = "roberta",
  unused = { "^lm_head%.", "^embeddings%.position_ids$" },
  config = {
    bert.config,
    vocab_size = { settings.SIZE, 50265 },
    pad_token_id = { settings.COUNT, 1 },
  },
  config_of = tasks.config_of,
  parts = {},
}

--- As bert.parts.describe.
---@param config table
---@param folder lumat.ModelFolder
---@param task lumat.EncoderTask
---@param names? lumat.BertNames
---@return table
function roberta.parts.describe(config, folder, task, names)
  local model, size = bert.parts.describe(config, folder, task, names), config.hidden_size
  model.skips_padding, model.position_offset = true, model.padding_id
  model.context = config.max_position_embeddings - model.position_offset
  if model.context < 1 then
    local format = "max_position_embeddings = %s leaves no position after pad_token_id = %s"
    folder:refuse("config.json", format, config.max_position_embeddings, config.pad_token_id)
  end
  if not task.tags_tokens then
    model.pooler_dropout = model.classifier_dropout and { "dropout" } -- the same layer
    model.pooler = { "classifier.dense", task.labels and nn.Linear(size, size) }
    model.classifier[1] = "classifier.out_proj"
  end
  return model
end

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function roberta.build(config, folder)
  local task = tasks.read(config, folder, roberta.prefix)
  return blocks.Encoder(folder, roberta.parts.describe(config, folder, task))
end

return roberta
