--- The base of the models that predict the next token: their call, their head and their cache.
local Attention = require "lumat.models.blocks.attention"
local Batch = require "lumat.models.batch"
local Block = require "lumat.models.blocks.block"
local KVCache = require "lumat.nn.kv_cache"
local TextModel = require "lumat.models.text_model"
local TransformerLayer = require "lumat.models.blocks.transformer_layer"
local check = require "lumat.check"
local language_head = require "lumat.models.blocks.language_head"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local nn = require "lumat.nn"
local prefix_cache = require "lumat.generate.prefix_cache"

local Decoder = nn.class("Decoder", TextModel)
Decoder.DESCRIPTION = Block.joined(TextModel.DESCRIPTION, language_head.DESCRIPTION)
Decoder.INPUTS = {
  lengths = { check.TABLE },
  cache = { KVCache.KIND },
  places = { check.TABLE }, -- a scheduler's
  last = { check.BOOLEAN, false },
}
Decoder.cache = KVCache.new
Decoder.logits = language_head.forward

function Decoder:init(...)
  TextModel.init(self, ...)
  if not (self.is_tied or self:find("head")) then
    language_head.untie(self)
  end
  self.is_tied = nil -- from now on, the head's field tells
end

---@param set lumat.SetSetting
function Decoder:update_settings(set)
  TextModel.update_settings(self, set)
  set("config.json", "tie_word_embeddings", not self:find("head"))
  local key = self:family().context_key
  if key or self.context ~= self.loaded.context then
    set("config.json", key or "lumat_context", self.context)
  end
end

--- Whether one call can go on with several sequences, whose keys lie in an arena. A user's own
--- layer or attention may know only a cache.
---@return boolean
function Decoder:takes_places()
  for _, wrapped in ipairs(self:part("layers")) do
    local layer = members.unwrapped(wrapped)
    local attention = layer.forward == TransformerLayer.forward and layer:find("attention")
    if not attention or members.unwrapped(attention).forward ~= Attention.forward then
      return false
    end
  end
  return not self.INPUTS.memory
end

--- The logits for the token after each id, or with `last` after each sequence.
---@param ids lumat.Indices
---@param ... lumat.ModelInputs? the options
---@return lumat.Matrix, integer[]?
function Decoder:forward(ids, ...)
  local batch = Batch.new(self.class_name, self.context, self.INPUTS, ids, ...)
  if self.INPUTS.memory and not (batch.memory and #batch.memory == #self:part("layers")) then
    check.fail(self.class_name, "the option memory must be what model:encode returns")
  end
  prefix_cache.forget(batch.cache)
  local logits = lumat.scope(function()
    return self:logits(self:states(batch))
  end)
  return logits, not batch.last and batch.geometry or nil
end

return Decoder
