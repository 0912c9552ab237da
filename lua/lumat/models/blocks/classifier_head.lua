--- From an encoder's last states to a row of logits for each text. The parts are the model's own.
local Block = require "lumat.models.blocks.block"
local check = require "lumat.check"
local lumat = require "lumat"
local pooling = require "lumat.models.blocks.pooling"
local project = require "lumat.models.blocks.project"
local settings = require "lumat.models.loading.settings"

local classifier_head = {}

classifier_head.DESCRIPTION = {
  pooler_mode = { settings.key_of(pooling.MODES), "cls" },
  pooler_dropout = Block.PART, -- of its input
  pooler = Block.PART,
  pooler_activation = { check.CALLABLE, lumat.tanh },
  pooler_norm = Block.PART,
  classifier_dropout = Block.PART, -- of its input
  classifier = Block.PART,
}

---@param model nn.Class
---@param states lumat.Matrix
---@param lengths integer[]
---@return lumat.Matrix
function classifier_head.forward(model, states, lengths)
  local x = model:apply("pooler_dropout", pooling.MODES[model.pooler_mode](states, lengths))
  local pooler = model:part("pooler")
  x = pooler and project.activated(x, pooler, model.pooler_activation) or x
  x = model:apply("classifier_dropout", model:apply("pooler_norm", x))
  return model:part("classifier")(x)
end

return classifier_head
