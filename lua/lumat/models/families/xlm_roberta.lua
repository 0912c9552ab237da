--- XLM-R, which is RoBERTa with a vocabulary for a hundred languages.
local blocks = require "lumat.models.blocks"
local roberta = require "lumat.models.families.roberta"

return blocks.joined(roberta, {
  name = "XLMRoBERTa",
  architectures = blocks.encoder_tasks.architectures("XLMRoberta"),
  config = { roberta.config, vocab_size = { blocks.settings.SIZE, 30522 } },
})
