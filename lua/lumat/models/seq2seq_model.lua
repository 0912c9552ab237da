--- The kind "seq2seq": an encoder reads a text, and a decoder that attends to it writes another.
local Batch = require "lumat.models.batch"
local Block = require "lumat.models.blocks.block"
local Decoder = require "lumat.models.decoder"
local Stack = require "lumat.models.blocks.stack"
local check = require "lumat.check"
local embeddings = require "lumat.models.blocks.embeddings"
local generation_config = require "lumat.generate.config"
local lumat = require "lumat"
local methods = require "lumat.generate.methods"
local nn = require "lumat.nn"
local sequence_for = require "lumat.generate.options"

local START = { decoder_start_token_id = { check.COUNT, optional = true } }

local Seq2SeqModel = nn.class("Seq2SeqModel", Decoder)
Seq2SeqModel.kind = "seq2seq"
Seq2SeqModel.INPUTS = Block.joined(Decoder.INPUTS, { memory = { check.TABLE } })
-- The encoder is a Stack, and shares the decoder's embeddings.
Seq2SeqModel.DESCRIPTION = Block.joined(Decoder.DESCRIPTION, { encoder = Block.REQUIRED_PART })

---@param folder lumat.ModelFolder
---@param description table
function Seq2SeqModel:init(folder, description)
  Decoder.init(self, description)
  local config = generation_config.read(folder, self.context, false)
  local own = folder:settings("generation_config.json", START, { optional = true })
  local start = own.decoder_start_token_id
    or folder:settings("config.json", START).decoder_start_token_id
  config.start_id = start and start + 1 or config.start_id
  if not config.start_id then
    config.refusal = folder:path("config.json") .. ": decoder_start_token_id is missing"
  end
  self.generation_config = config
end

---@param self nn.Class
---@param batch lumat.Batch
---@return lumat.LayerMemory[]
local function memory_of(self, batch)
  local states = self:part("encoder")(lumat.scope(embeddings.forward, self, batch), batch)
  return Stack.memory_of(self, states)
end

--- What the decoder attends to: each of its layers' keys and values for the source.
---@param ids lumat.Indices
---@return lumat.LayerMemory[] memory
function Seq2SeqModel:encode(ids, ...)
  local call = self.class_name .. ":encode"
  check.no_more(call, ...)
  return lumat.scope(memory_of, self, Batch.new(call, self.context, {}, ids))
end

---@type lumat.SequenceMaker
local function generate(self, call, source, ...)
  local ids, config = methods.ids_of(self, call, source), self.generation_config
  self:check_tokens(call, "the text", ids)
  local sequence = sequence_for(self, call, { config.start_id }, config.end_ids, false, ...)
  if sequence.shares_cache then
    check.fail(call, "a cache is of no use, since the answer depends on the whole text")
  end
  sequence.source_length = #ids
  function sequence.encode()
    return self:encode(ids)
  end
  return sequence
end

methods.define(Seq2SeqModel, { generate = generate })

return Seq2SeqModel
