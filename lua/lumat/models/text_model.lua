--- The base of the models that read tokens: their embeddings, and their context.
local Block = require "lumat.models.blocks.block"
local Layer = require "lumat.nn.layer"
local Model = require "lumat.models.model"
local Stack = require "lumat.models.blocks.stack"
local check = require "lumat.check"
local embeddings = require "lumat.models.blocks.embeddings"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local nn = require "lumat.nn"

local TextModel = nn.class("TextModel", Model)
TextModel.DESCRIPTION = Block.joined(embeddings.DESCRIPTION, Stack.DESCRIPTION, {
  context = { check.SIZE, required = true },
})

--- The Embedding with a row for each token, without any wrappers.
---@return any
function TextModel:vocabulary()
  return members.unwrapped(self:part("token_embeddings"))
end

--- What the last layer makes of the batch.
---@param batch lumat.Batch
---@return lumat.Matrix
function TextModel:states(batch)
  return Stack.forward(self, lumat.scope(embeddings.forward, self, batch), batch)
end

---@param set lumat.SetSetting
function TextModel:update_settings(set)
  Model.update_settings(self, set)
  set("config.json", "vocab_size", self:vocabulary().weight:nrow())
end

-- Counting all tokens of a text that is far too long would take time and memory.
local MOST_COUNTED_BEYOND = 2 ^ 14

--- The `max_length` with which to encode a text for `check_tokens`.
---@return integer
function TextModel:counted_length()
  return self.context + MOST_COUNTED_BEYOND
end

--- Fails unless the model can read these ids of a text.
---@param call string
---@param place string
---@param ids integer[]
---@param advice? string for a text that is too long
function TextModel:check_tokens(call, place, ids, advice)
  if #ids > self.context then
    local count = (#ids == self:counted_length() and "at least " or "") .. #ids
    local format = "%s has %s tokens, but the model's context is %d%s"
    check.fail_because("full_context", call, format, place, count, self.context, advice or "")
  end
  local rows = self:vocabulary().count or math.huge -- a user's layer may not say
  for _, id in ipairs(ids) do
    if id > rows then
      local format = "%s has the token %q, which was added to the tokenizer but not to the model"
      check.fail(call, format, place, self.tokenizer:token(id))
    end
  end
end

--- Gives a class a method for users, which checks its receiver and needs the tokenizer.
---@param class nn.Class
---@param name string
---@param method fun(self: nn.Class, call: string, ...: any): any
function TextModel.define_for_text(class, name, method)
  class[name] = check.method("model:" .. name, Layer.KIND, function(self, ...)
    local call = self.class_name .. ":" .. name
    if not self.tokenizer then
      local reason = self.loaded.tokenizer_refusal or self.folder .. " has no tokenizer.json"
      check.fail(call, "the model takes only ids: %s", reason)
    end
    return method(self, call, ...)
  end)
end

return TextModel
