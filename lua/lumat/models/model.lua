--- The base of every family of pretrained models. One whose file may hold the token embeddings
--- again, as a tied head, sets `head_name`.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local members = require "lumat.nn.members"
local nn = require "lumat.nn"
local save_pretrained = require "lumat.models.loading.save_pretrained"

local Model = nn.class("Model")

--- Patterns for the tensors that a file may have beyond the model's.
Model.unused = {}
Model.checkpoint_format = "pt" -- transformers 4 refuses a file without it

Model.save_pretrained = check.method("model:save_pretrained", Layer.KIND, save_pretrained)

--- The layer with a row for each token, if there is one. Most families call it `embed_tokens`.
---@return any
function Model:token_embeddings()
  local found
  members.walk(self, function(_, value, _, key)
    found = found or key == "embed_tokens" and value or nil
    return found ~= nil
  end)
  return found
end

--- Brings the folder's files up to date for save_pretrained. A family sets the keys for its layers,
--- and its own key for the context if transformers has one.
---@param set lumat.SetSetting
function Model:update_settings(set)
  if self.context ~= self.loaded.context then
    set("config.json", "lumat_context", self.context)
  end
end

---@alias lumat.SetSetting fun(file: string, key: string, value: any)

-- Counting all tokens of a text that is far too long would take time and memory.
local MOST_COUNTED_BEYOND = 2 ^ 14

--- The `max_length` with which to encode a text for `check_tokens`.
---@return integer
function Model:counted_length()
  return self.context + MOST_COUNTED_BEYOND
end

--- Fails unless the model can read these ids of a text.
---@param call string
---@param place string
---@param ids integer[]
---@param advice? string for a text that is too long
function Model:check_tokens(call, place, ids, advice)
  if #ids > self.context then
    local count = (#ids == self:counted_length() and "at least " or "") .. #ids
    local format = "%s has %s tokens, but the model's context is %d%s"
    check.fail(call, format, place, count, self.context, advice or "")
  end
  local rows = self:token_embeddings().count or math.huge -- a user's layer may not say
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
function Model.define_for_text(class, name, method)
  class[name] = check.method("model:" .. name, Layer.KIND, function(self, ...)
    local call = self.class_name .. ":" .. name
    if not self.tokenizer then
      check.fail(call, "%s has no tokenizer.json, so the model takes only ids", self.folder)
    end
    return method(self, call, ...)
  end)
end

local METHODS = "cache chat chat_ids classify detect_language embed generate stream transcribe"
for name in METHODS:gmatch("%S+") do
  Model[name] = check.method("model:" .. name, Layer.KIND, function(self)
    check.fail("model:" .. name, "a %s model has no %s", self.class_name, name)
  end)
end

return Model
