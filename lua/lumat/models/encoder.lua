--- What encoders share: their call, embed and classify. A family adds `states` and `logits`.
local Batch = require "lumat.models.batch"
local Model = require "lumat.models.model"
local check = require "lumat.check"
local lumat = require "lumat"
local nn = require "lumat.nn"
local pooling = require "lumat.models.pooling"
local settings = require "lumat.models.settings"

-- Enough rows for fast products, and few enough that the temporaries stay small.
local TOKENS_AT_ONCE = 1024

local OPTIONS = { lengths = { check.TABLE }, types = { Batch.INDICES } }

local Encoder = nn.class("Encoder", Model)
Encoder.takes_geometry = true

---@param folder lumat.ModelFolder
---@param positions integer
function Encoder:init(folder, positions)
  local tokenizing = folder:settings("tokenizer_config.json", {
    model_max_length = { check.SIZE, positions },
    truncation_side = { settings.one_of("right"), "right" },
  }, { optional = true })
  self.pooling = pooling.read(folder)
  self.positions = positions
  self.context = math.min(self.pooling.max_length or tokenizing.model_max_length, positions)
end

--- A classifier's names for its columns.
---@param folder lumat.ModelFolder
---@return string[]
function Encoder.read_labels(folder)
  local known =
    { id2label = { check.TABLE, optional = true }, num_labels = { settings.LABEL_COUNT, 2 } }
  local config, labels = folder:settings("config.json", known), {}
  for k = 1, config.id2label and #check.sorted_keys(config.id2label) or config.num_labels do
    labels[k] = tostring((config.id2label or {})[tostring(k - 1)] or ("LABEL_%d"):format(k - 1))
  end
  return labels
end

--- The last layer's state for each id.
---@param ids lumat.Indices
---@param ... { lengths: integer[]?, types: lumat.Indices? }? the options
---@return lumat.Matrix, integer[]?
function Encoder:forward(ids, ...)
  local batch = Batch.new(self.class_name, self.positions, OPTIONS, ids, ...)
  if batch.types and Batch.count_of(batch.types) ~= Batch.count_of(ids) then
    local format = "there are %d ids, but %d types"
    check.fail(self.class_name, format, Batch.count_of(ids), Batch.count_of(batch.types))
  end
  return lumat.scope(self.states, self, batch), batch.geometry
end

local TEXTS = check.kind("a text or a list of texts", function(texts)
  return type(texts) == "string" or type(texts) == "table" and #check.sorted_keys(texts) == #texts
end)
local ENTRY = check.kind('a text or a pair such as { "question", "answer" }', function(entry)
  local is_pair = type(entry) == "table" and #entry == 2
  return type(entry) == "string"
    or is_pair and type(entry[1]) == "string" and type(entry[2]) == "string"
end)

--- Encodes the texts a batch at a time, and joins what `reduce` makes of each batch's states.
---@param self nn.Class
---@param call string
---@param texts lumat.Texts
---@param reduce fun(states: lumat.Matrix, lengths: integer[]): lumat.Matrix
---@return lumat.Matrix
local function rows_for(self, call, texts, reduce)
  check.argument(call, "texts", texts, TEXTS)
  texts = type(texts) == "string" and { texts } or texts
  for k = 1, #texts do
    check.argument(call, "entry " .. k, texts[k], ENTRY)
  end
  local parts, done = {}, 0
  local function next_batch()
    local ids, types, lengths = {}, {}, {}
    while done < #texts and #ids < TOKENS_AT_ONCE do
      done = done + 1
      local own_ids, own_types = self.tokenizer:encode(texts[done], { max_length = self.context })
      if #own_ids == 0 then
        check.fail(call, "entry %d has no tokens", done)
      end
      for k, id in ipairs(own_ids) do
        ids[#ids + 1], types[#types + 1] = id, own_types and own_types[k] or 1
      end
      lengths[#lengths + 1] = #own_ids
    end
    return reduce(self(ids, { lengths = lengths, types = types }), lengths)
  end
  repeat
    parts[#parts + 1] = lumat.scope(next_batch)
  until done == #texts
  return lumat.concat_rows(parts)
end

Encoder:define_for_text("embed", function(self, call, texts, ...)
  check.no_more(call, ...)
  return lumat.scope(rows_for, self, call, texts, function(states, lengths)
    return pooling.apply(self.pooling, states, lengths)
  end)
end)

Encoder:define_for_text("classify", function(self, call, texts, ...)
  check.no_more(call, ...)
  if not self.labels then
    check.fail(call, "%s is no classifier: its config.json names another architecture", self.folder)
  end
  return lumat.scope(rows_for, self, call, texts, function(states, lengths)
    return self:logits(states, lengths)
  end)
end)

return Encoder
