--- The base of every kind of pretrained model: a stack of layers, which knows its family.
local Block = require "lumat.models.blocks.block"
local Layer = require "lumat.nn.layer"
local adapter = require "lumat.models.loading.adapter"
local check = require "lumat.check"
local families = require "lumat.models.families"
local file_names = require "lumat.models.loading.file_names"
local nn = require "lumat.nn"
local save_pretrained = require "lumat.models.loading.save_pretrained"

local Model = nn.class("Model", Block)
Model.takes_geometry = true
Model.checkpoint_format = "pt" -- transformers 4 refuses a file without it

local PATH = check.kind("a path", function(path)
  return type(path) == "string" and path:find("^%Z+$") ~= nil
end)

for name, save in pairs { save_pretrained = save_pretrained, save_adapter = adapter.save } do
  Model[name] = check.method("model:" .. name, Layer.KIND, function(model, root, ...)
    local call = model.class_name .. ":" .. name
    check.argument(call, "the folder", root, PATH)
    check.no_more(call, ...)
    local is_saved, problem = pcall(save, model, root)
    if not is_saved then
      check.fail(call, "%s", (tostring(problem):gsub("^[^\n]-lumat%.[%w_]+: ", "")))
    end
  end)
end

---@return lumat.Family
function Model:family()
  return families.get(self.model_type)
end

--- The layer for each file of weights, by its name in the folder.
---@return table<string, nn.Class>
function Model:weight_files()
  return { [file_names.WEIGHTS] = self }
end

---@alias lumat.SetSetting fun(file: string, key: string, value: any)

--- Brings the folder's files up to date for save_pretrained.
---@param set lumat.SetSetting
function Model:update_settings(set)
  local config_of = self:family().config_of
  local config = config_of and config_of(self) or {}
  for _, key in ipairs(check.sorted_keys(config)) do
    set("config.json", tostring(key), config[key])
  end
end

return Model
