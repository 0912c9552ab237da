--- sentence-transformers' Dense module: a Linear and an activation for each text's vector. It has a
--- folder of its own, with its settings and its weights.
local check = require "lumat.check"
local file_names = require "lumat.models.loading.file_names"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local nn = require "lumat.nn"
local project = require "lumat.models.blocks.project"
local settings = require "lumat.models.loading.settings"

local Dense = nn.class("Dense")
Dense.checkpoint_format = "pt"

--- For any module that might work on something else than the texts' vectors.
Dense.PLACE_RULES =
  settings.each(settings.only("sentence_embedding"), "module_input_name module_output_name")

local TANH = "torch.nn.modules.activation.Tanh"
local ACTIVATIONS = {
  [TANH] = lumat.tanh,
  ["torch.nn.modules.activation.GELU"] = lumat.gelu,
  ["torch.nn.modules.activation.ReLU"] = lumat.relu,
  ["torch.nn.modules.linear.Identity"] = false,
}

local CONFIG = {
  Dense.PLACE_RULES,
  settings.each({ check.SIZE }, "in_features out_features"),
  bias = { check.BOOLEAN, true },
  activation_function = { settings.key_of(ACTIVATIONS), TANH },
  use_residual = settings.only(false),
}

---@param folder lumat.ModelFolder
---@param path string of the module's folder within it
---@param prefix string of its parameters' names in the model
function Dense:init(folder, path, prefix)
  local config = folder:settings(path .. "/config.json", CONFIG)
  folder:add_tensors(path .. "/" .. file_names.WEIGHTS, prefix)
  self.path, self.activation = path, ACTIVATIONS[config.activation_function]
  self.linear = nn.Linear(config.in_features, config.out_features, { bias = config.bias })
end

---@param x lumat.Matrix
---@return lumat.Matrix
function Dense:forward(x)
  return self.activation and project.activated(x, self.linear, self.activation)
    or project.each(x, self.linear)
end

---@param set lumat.SetSetting
function Dense:update_settings(set)
  local name, linear = self.path .. "/config.json", members.unwrapped(self.linear)
  set(name, "in_features", linear.weight:ncol())
  set(name, "out_features", linear.weight:nrow())
  set(name, "bias", linear.bias ~= nil)
end

return Dense
