--- The kind "encoder", which embeds texts. A "classifier" also classifies them, and a "tagger"
--- their tokens.
local Batch = require "lumat.models.batch"
local Block = require "lumat.models.blocks.block"
local TextModel = require "lumat.models.text_model"
local check = require "lumat.check"
local classifier_head = require "lumat.models.blocks.classifier_head"
local file_names = require "lumat.models.loading.file_names"
local lumat = require "lumat"
local modules = require "lumat.models.sentence.modules"
local nn = require "lumat.nn"
local prompts = require "lumat.models.sentence.prompts"
local settings = require "lumat.models.loading.settings"
local tagging = require "lumat.models.tagging"

-- Enough rows for fast products, and few enough that the temporaries stay small.
local TOKENS_AT_ONCE = 1024

local OPTIONS = { lengths = { check.TABLE }, types = { Batch.INDICES }, cls = { check.BOOLEAN } }

local TEXT_OPTIONS = { truncate = { check.BOOLEAN, false }, special = { check.BOOLEAN, false } }
local PROMPTED_OPTIONS = Block.joined(TEXT_OPTIONS, prompts.OPTIONS)

local TOKENIZING = {
  model_max_length = { check.SIZE, optional = true },
  max_len = { check.SIZE, math.huge }, -- its old name
  model_input_names = { settings.one_or_more(check.STRING), "token_type_ids" },
}
local CONFIG = {
  settings.each(settings.only(false), "is_decoder is_causal add_cross_attention"),
  settings.not_implemented "pruned_heads",
  -- For heads that are not loaded, and for generating.
  settings.harmless "tie_word_embeddings bos_token_id eos_token_id is_encoder_decoder",
}

local Encoder = nn.class("Encoder", TextModel)
Encoder.kind = "encoder"
Encoder.DESCRIPTION = Block.joined(TextModel.DESCRIPTION, classifier_head.DESCRIPTION)
Encoder.logits = classifier_head.forward

local Classifier = nn.class("Classifier", Encoder)
Classifier.kind = "classifier"

local Tagger = nn.class("Tagger", Encoder)
Tagger.kind = "tagger"

-- A user may give an encoder a classifier, or take it away, and its kind and methods follow.
function Encoder:__index(key)
  local with_head = rawget(self, "tags_tokens") and Tagger or Classifier
  return (rawget(self, "classifier") and with_head or Encoder)[key]
end

---@param folder lumat.ModelFolder
---@param description table
function Encoder:init(folder, description)
  folder:settings("config.json", CONFIG)
  TextModel.init(self, description)
  classifier_head.init(self, folder)
  local tokenizing = folder:settings("tokenizer_config.json", TOKENIZING, { optional = true })
  modules.init(self, folder)
  prompts.init(self, folder)
  self.positions = self.context
  local length = self.pooling.max_length or tokenizing.model_max_length or tokenizing.max_len
  self.context = math.min(length, self.positions)
  local types = self:find("type_embeddings")
  for _, name in ipairs(settings.as_list(tokenizing.model_input_names)) do
    self.takes_types = self.takes_types or name == "token_type_ids" and types and types.count > 1
  end
end

--- sentence-transformers keeps the weights of each Dense module in that module's folder.
---@return table<string, nn.Class>
function Encoder:weight_files()
  local body, files = setmetatable(Block.joined(self), Encoder), modules.weight_files(self)
  body.dense_modules, files[file_names.WEIGHTS] = nil, body
  return files
end

---@param set lumat.SetSetting
function Encoder:update_settings(set)
  TextModel.update_settings(self, set)
  prompts.update_settings(self, set)
  modules.update_settings(self, set)
  local has_new_tokenizer = self.tokenizer and self.tokenizer.texts ~= self.loaded.texts
  if not self.pooling.max_length and (self.context ~= self.loaded.context or has_new_tokenizer) then
    set("tokenizer_config.json", "model_max_length", self.context)
  end
  if self.kind ~= "encoder" then
    classifier_head.update_settings(self, set)
  end
end

--- The last layer's state for each id, or with `cls` for each sequence's first.
---@param ids lumat.Indices
---@param ... { lengths: integer[]?, types: lumat.Indices?, cls: boolean? }? the options
---@return lumat.Matrix, integer[]?
function Encoder:forward(ids, ...)
  local batch = Batch.new(self.class_name, self.positions, OPTIONS, ids, ...)
  if batch.types and Batch.count_of(batch.types) ~= Batch.count_of(ids) then
    local format = "there are %d ids, but %d types"
    check.fail(self.class_name, format, Batch.count_of(ids), Batch.count_of(batch.types))
  end
  return lumat.scope(self.states, self, batch), not batch.cls and batch.geometry or nil
end

local TEXTS = check.kind("a text or a list of texts", function(texts)
  return type(texts) == "string" or type(texts) == "table" and #check.sorted_keys(texts) == #texts
end)
Encoder.ENTRY = check.kind('a text or a pair such as { "question", "answer" }', function(entry)
  local is_pair = type(entry) == "table" and #entry == 2
  return type(entry) == "string"
    or is_pair and type(entry[1]) == "string" and type(entry[2]) == "string"
end)

--- The ids and types of a text or a pair, which the model must be able to read.
---@param call string
---@param place string for errors
---@param entry string|string[]
---@param opts { truncate: boolean, special: boolean, prompt: string }
---@return integer[] ids, integer[]? types
function Encoder:encode_entry(call, place, entry, opts)
  local max_length = opts.truncate and self.context or self:counted_length()
  local encoding = { max_length = max_length, special = opts.special }
  local ids, types = self.tokenizer:encode(prompts.prepended(opts.prompt, entry), encoding)
  if #ids == 0 then
    check.fail(call, "%s has no tokens", place)
  end
  self:check_tokens(call, place, ids, "; truncate = true would cut it")
  return ids, self.takes_types and types or nil
end

--- Encodes the texts a batch at a time, and joins what `reduce` makes of each batch's states.
---@param self nn.Class
---@param call string
---@param texts lumat.Texts
---@param opts { truncate: boolean, special: boolean, prompt: string, cls: boolean? }
---@param reduce fun(states: lumat.Matrix, lengths: integer[]): lumat.Matrix
---@return lumat.Matrix
local function rows_for(self, call, texts, opts, reduce)
  check.argument(call, "texts", texts, TEXTS)
  texts = type(texts) == "string" and { texts } or texts
  for k = 1, #texts do
    check.argument(call, "entry " .. k, texts[k], Encoder.ENTRY)
  end
  local parts, done = {}, 0
  local function next_batch()
    local ids, types, lengths, row_counts = {}, {}, {}, {}
    while done < #texts and #ids < TOKENS_AT_ONCE do
      done = done + 1
      local own_ids, own_types = self:encode_entry(call, "entry " .. done, texts[done], opts)
      for k, id in ipairs(own_ids) do
        ids[#ids + 1], types[#types + 1] = id, own_types and own_types[k] or 1
      end
      lengths[#lengths + 1], row_counts[#lengths + 1] = #own_ids, opts.cls and 1 or #own_ids
    end
    return reduce(self(ids, { lengths = lengths, types = types, cls = opts.cls }), row_counts)
  end
  repeat
    parts[#parts + 1] = lumat.scope(next_batch)
  until done == #texts
  return lumat.concat_rows(parts)
end

---@param self nn.Class
---@param call string
---@return table opts with the text of the prompt
local function prompted_options(self, call, ...)
  local opts = check.options(call, PROMPTED_OPTIONS, ...)
  opts.prompt = prompts.chosen(self, call, opts)
  return opts
end

Encoder:define_for_text("embed", function(self, call, texts, ...)
  local opts = prompted_options(self, call, ...)
  local prompt_length = prompts.length(self.tokenizer, opts)
  return lumat.scope(rows_for, self, call, texts, opts, function(states, lengths)
    return modules.apply(self, states, lengths, prompt_length)
  end)
end)

Classifier:define_for_text("classify", function(self, call, texts, ...)
  local opts = prompted_options(self, call, ...)
  opts.cls = self.pooler_mode == "cls" and self.logits == classifier_head.forward
  return lumat.scope(rows_for, self, call, texts, opts, function(states, lengths)
    return self:logits(states, lengths)
  end)
end)

Tagger:define_for_text("tag", function(self, call, text, ...)
  check.argument(call, "the text", text, check.STRING)
  return tagging.entities(self, call, text, check.options(call, TEXT_OPTIONS, ...))
end)

return Encoder
