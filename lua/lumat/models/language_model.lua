--- The kind "language": a decoder that continues a text, or a conversation.
local Block = require "lumat.models.blocks.block"
local Decoder = require "lumat.models.decoder"
local chat_inputs = require "lumat.chat.inputs"
local check = require "lumat.check"
local generation_config = require "lumat.generate.config"
local methods = require "lumat.generate.methods"
local nn = require "lumat.nn"
local read_chat_template = require "lumat.chat.from_folder"
local sequence_for = require "lumat.generate.options"
local settings = require "lumat.models.loading.settings"

local CONFIG = { is_causal = settings.only(true), is_encoder_decoder = settings.only(false) }

local LanguageModel = nn.class("LanguageModel", Decoder)
LanguageModel.kind = "language"
LanguageModel.DESCRIPTION = Block.joined(Decoder.DESCRIPTION, {
  has_windows = { check.BOOLEAN, false }, -- the family has read sliding_window and layer_types
})

LanguageModel.loss = require "lumat.models.language_loss"

---@param folder lumat.ModelFolder
---@param description table
function LanguageModel:init(folder, description)
  folder:settings("config.json", CONFIG)
  Decoder.init(self, description)
  self.generation_config = generation_config.read(folder, self.context, self.has_windows)
  self.chat_template = read_chat_template(folder)
end

---@type lumat.SequenceMaker
local function generate(self, call, prompt, ...)
  local ids = methods.ids_of(self, call, prompt)
  ids[1] = ids[1]
    or self.generation_config.start_id
    or check.fail(call, "the text is empty, and the model has no bos_token_id")
  return sequence_for(self, call, ids, self.generation_config.end_ids, prompt ~= "", ...)
end

---@type lumat.SequenceMaker
local function chat(self, call, messages, ...)
  local for_template, others = check.split_options(call, chat_inputs.OPTIONS, ...)
  local ids, end_of_turn =
    self.chat_template:encode(call, self.tokenizer, messages, for_template, self:counted_length())
  local end_ids = { unpack(self.generation_config.end_ids) }
  end_ids[#end_ids + 1] = end_of_turn
  return sequence_for(self, call, ids, end_ids, false, others)
end

methods.define(LanguageModel, { generate = generate, chat = chat })

LanguageModel:define_for_text("chat_ids", function(self, call, messages, ...)
  local opts = check.options(call, chat_inputs.OPTIONS, ...)
  return (self.chat_template:encode(call, self.tokenizer, messages, opts))
end)

return LanguageModel
