--- From an encoder's last states to a row of logits for each text, or for each token. The parts are
--- the model's own.
local Block = require "lumat.models.blocks.block"
local Folder = require "lumat.models.loading.folder"
local check = require "lumat.check"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local pooling = require "lumat.models.blocks.pooling"
local project = require "lumat.models.blocks.project"

local CONFIG = { problem_type = { check.STRING, optional = true } }
local MODE = check.kind("a mode of pooling, or a function like those", function(mode)
  return pooling[mode] ~= nil or type(mode) == "function"
end)

local classifier_head = {}

classifier_head.DESCRIPTION = {
  labels = { check.TABLE },
  tags_tokens = { check.BOOLEAN, false },
  pooler_mode = { MODE, "cls" },
  pooler_dropout = Block.PART, -- of its input
  pooler = Block.PART,
  pooler_activation = { check.CALLABLE, lumat.tanh },
  pooler_norm = Block.PART,
  classifier_dropout = Block.PART, -- of its input
  classifier = Block.PART,
  unused_pooler = Block.PART, -- a checkpoint's, which is only held to be saved again
}

---@param model nn.Class
---@param states lumat.Matrix
---@param lengths integer[]
---@return lumat.Matrix
function classifier_head.forward(model, states, lengths)
  local pool = pooling[model.pooler_mode] or model.pooler_mode
  local x = model.tags_tokens and states or pool(states, lengths)
  local pooler = model:part("pooler")
  x = model:apply("pooler_dropout", x)
  x = pooler and project.activated(x, pooler, model.pooler_activation) or x
  x = model:apply("classifier_dropout", model:apply("pooler_norm", x))
  return model:part("classifier")(x)
end

--- Notes what the folder says of the labels, for `update_settings`.
---@param model nn.Class
---@param folder lumat.ModelFolder
function classifier_head.init(model, folder)
  if model.labels then
    model.stored_labels = table.concat(model.labels, "\0")
    model.problem_type = folder:settings("config.json", CONFIG).problem_type
  end
end

--- A classifier of a new size gets numbered labels, unless it was given new ones.
---@param model nn.Class
---@param set lumat.SetSetting
function classifier_head.update_settings(model, set)
  local labels, id2label, label2id = model.labels or {}, {}, {}
  local weight = members.unwrapped(model:part("classifier")).weight
  local count = weight and weight:nrow() or #labels
  if #labels ~= count and (#labels == 0 or table.concat(labels, "\0") == model.stored_labels) then
    labels = {}
  elseif #labels ~= count then
    error(("it has %d labels, but its classifier has %d rows"):format(#labels, count), 0)
  end
  for k = 1, count do
    local label = tostring(labels[k] or Folder.numbered_label(k))
    id2label[tostring(k - 1)], label2id[label] = label, k - 1
  end
  set("config.json", "id2label", id2label)
  set("config.json", "label2id", label2id)
  set("config.json", "num_labels", count)
  if count == 1 and model.problem_type == "single_label_classification" then
    set("config.json", "problem_type", "regression") -- or transformers refuses the file
  end
end

return classifier_head
