--- transformers has a class for each task of an encoder, whose name ends alike in every family.
local encoder_tasks = {}

local ENDINGS =
  { encoder = "Model", classifier = "ForSequenceClassification", tagger = "ForTokenClassification" }

--- A family's `architectures`. A masked language model loads without its head.
---@param stem string such as "Bert"
---@param ... string further classes
---@return string[]
function encoder_tasks.architectures(stem, ...)
  local classifier, tagger = stem .. ENDINGS.classifier, stem .. ENDINGS.tagger
  return { stem .. ENDINGS.encoder, classifier, tagger, stem .. "ForMaskedLM", ... }
end

---@class lumat.EncoderTask
---@field labels? string[] if the model has a head
---@field tags_tokens boolean
---@field body string what the names of the body's tensors start with

---@param config table
---@param folder lumat.ModelFolder
---@param prefix string the family's
---@return lumat.EncoderTask
function encoder_tasks.read(config, folder, prefix)
  local ending = config.architecture:match("For%a+$")
  local labels = (ending == ENDINGS.classifier or ending == ENDINGS.tagger) and folder:labels()
  return {
    labels = labels or nil,
    tags_tokens = ending == ENDINGS.tagger,
    body = labels and prefix .. "." or "",
  }
end

--- A family's `config_of`, for the class and the number of layers that the model now has.
---@param model nn.Class
---@return table
function encoder_tasks.config_of(model)
  local stem = model:family().architectures[1]:sub(1, -#ENDINGS.encoder - 1)
  return {
    architectures = { stem .. ENDINGS[model.kind] },
    num_hidden_layers = #model:part("layers"),
  }
end

return encoder_tasks
