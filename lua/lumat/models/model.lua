--- The base of every family of pretrained models.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local nn = require "lumat.nn"
local save_pretrained = require "lumat.models.save_pretrained"

local Model = nn.class("Model")

--- Patterns for the tensors that a file may have beyond the model's.
Model.unused = {}
Model.checkpoint_format = "pt" -- transformers 4 refuses a file without it

Model.save_pretrained = check.method("model:save_pretrained", Layer.KIND, save_pretrained)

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

local METHODS = "cache chat classify detect_language embed generate stream transcribe"
for name in METHODS:gmatch("%S+") do
  Model[name] = check.method("model:" .. name, Layer.KIND, function(self)
    check.fail("model:" .. name, "a %s model has no %s", self.class_name, name)
  end)
end

return Model
