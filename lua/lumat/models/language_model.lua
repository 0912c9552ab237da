--- What language models share: their call, generate and chat. A family adds `states` and
--- `token_embeddings`.
local Batch = require "lumat.models.batch"
local KVCache = require "lumat.nn.kv_cache"
local Model = require "lumat.models.model"
local cached_prompts = require "lumat.generate.prefix_cache"
local chat_inputs = require "lumat.chat.inputs"
local check = require "lumat.check"
local generation = require "lumat.generate.generation"
local generation_config = require "lumat.generate.config"
local lumat = require "lumat"
local nn = require "lumat.nn"
local read_chat_template = require "lumat.chat.from_folder"
local settings = require "lumat.models.loading.settings"

local OPTIONS =
  { lengths = { check.TABLE }, cache = { KVCache.KIND }, last = { check.BOOLEAN, false } }
local CONFIG = { is_causal = settings.only(true), is_encoder_decoder = settings.only(false) }

local LanguageModel = nn.class("LanguageModel", Model)
LanguageModel.takes_geometry = true
LanguageModel.head_name = "lm_head"

---@param folder lumat.ModelFolder
---@param context integer
function LanguageModel:init(folder, context)
  folder:settings("config.json", CONFIG)
  self.context, self.generation_config = context, generation_config.read(folder, context)
  self.chat_template = read_chat_template(folder)
end

--- Gives the model a head of its own, in place of the embeddings.
function LanguageModel:add_head()
  local embeddings = self:token_embeddings()
  local head = nn.Linear(embeddings.size, embeddings.count, { bias = false }) --[[@as nn.Class]]
  self.lm_head, head.instead_of_q8, embeddings.instead_of_q8 = head, embeddings.instead_of_q8, nil
  head.instead_of_q4 = "q8"
end

---@param states lumat.Matrix
---@return lumat.Matrix
function LanguageModel:logits(states)
  return self.lm_head and self.lm_head(states)
    or lumat.linear(states, self:token_embeddings().weight)
end

---@param set lumat.SetSetting
function LanguageModel:update_settings(set)
  set("config.json", "vocab_size", self:token_embeddings().weight:nrow())
  set("config.json", "tie_word_embeddings", not self.lm_head)
end

--- Causal attention of the batch's queries over its keys and those in its cache, which it extends.
---@param layer nn.Class the owner of these keys and values
---@param batch lumat.Batch
---@param q lumat.Matrix
---@param k lumat.Matrix
---@param v lumat.Matrix
---@param opts lumat.AttentionOptions
---@return lumat.Matrix
function LanguageModel.attend(layer, batch, q, k, v, opts)
  if batch.cache then
    k, v = batch.cache:append(layer, k, v)
  end
  opts.causal, opts.lengths = true, not batch.cache and batch.lengths or nil
  return lumat.attention(q, k, v, opts)
end

--- Passes x through the blocks. With the option `last`, the final block is told which rows are
--- wanted, and drops the others once it has attended to them.
---@param blocks nn.Class[]
---@param x lumat.Matrix
---@param batch lumat.Batch
---@return lumat.Matrix
function LanguageModel.run_blocks(blocks, x, batch)
  local _, lasts = Batch.bounds(batch.lengths)
  for k, block in ipairs(blocks) do
    x = lumat.scope(block, x, batch, batch.last and k == #blocks and lasts or nil)
  end
  return x
end

--- The logits for the token after each id, or with `last` after each sequence.
---@param ids lumat.Indices
---@param ... { lengths: integer[]?, cache: nn.KVCache?, last: boolean? }? the options
---@return lumat.Matrix, integer[]?
function LanguageModel:forward(ids, ...)
  local batch = Batch.new(self.class_name, self.context, OPTIONS, ids, ...)
  for k, length in ipairs(batch.last and batch.lengths or {}) do
    if length == 0 then
      check.fail(self.class_name, "sequence %d is empty, so it has no last id", k)
    end
  end
  cached_prompts.forget(batch.cache)
  local logits = lumat.scope(function()
    return self:logits(self:states(batch))
  end)
  return logits, not batch.last and batch.geometry or nil
end

LanguageModel.cache = KVCache.new

LanguageModel:define_for_text("generate", function(self, call, text, ...)
  check.argument(call, "the text", text, check.STRING)
  local ids = self.tokenizer:encode(text, { max_length = self:counted_length() })
  ids[1] = ids[1]
    or self.generation_config.start_id
    or check.fail(call, "the text is empty, and the model has no bos_token_id")
  return generation.pieces(self, call, ids, self.generation_config.end_ids, ...)
end)

LanguageModel:define_for_text("chat_ids", function(self, call, messages, ...)
  local opts = check.options(call, chat_inputs.OPTIONS, ...)
  return (self.chat_template:encode(call, self.tokenizer, messages, opts))
end)

LanguageModel:define_for_text("chat", function(self, call, messages, opts, ...)
  local for_template, others = chat_inputs.split_options(call, opts)
  local ids, end_of_turn =
    self.chat_template:encode(call, self.tokenizer, messages, for_template, self:counted_length())
  local end_ids = { unpack(self.generation_config.end_ids) }
  end_ids[#end_ids + 1] = end_of_turn
  return generation.pieces(self, call, ids, end_ids, others, ...)
end)

return LanguageModel
