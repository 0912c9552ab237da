--- The base of every layer, and nn.class.
local call = require "lumat.nn.call"
local check = require "lumat.check"
local checkpoint = require "lumat.nn.checkpoint"
local compact = require "lumat.nn.compact"
local internal = require("lumat.native").internal
local members = require "lumat.nn.members"
local tree = require "lumat.nn.tree"

---@type table<string, any>
local Layer = { training = true }

Layer.KIND = check.kind("a layer", tree.is_layer)

function Layer:init(...)
  check.no_more(self.class_name, ...)
end

function Layer:forward()
  check.fail(self.class_name, "the class has no forward method")
end

--- What tostring shows between the parentheses.
---@return string
function Layer.settings_text()
  return ""
end

---@param class table
---@return nn.Class
local function construct(class, ...)
  local layer = setmetatable({}, class)
  check.relay(pcall(layer.init, layer, ...))
  return layer
end

local CLASS = check.kind("a class from nn.class", function(value)
  return value == nil or tree.classes[value] == true
end)

--- A new class of layers. Calling it runs its `init`, and calling a layer runs its `forward`.
---@param name string
---@param parent? nn.Class
---@return nn.Class
function Layer.class(name, parent, ...)
  check.argument("nn.class", "the name", name, check.STRING)
  check.argument("nn.class", "the parent", parent, CLASS)
  check.no_more("nn.class", ...)
  local class = { class_name = name, __call = call, __tostring = tree.text }
  class.__index, tree.classes[class] = class, true
  return setmetatable(class, { __index = parent or Layer, __call = construct })
end

--- By dotted name. A shared matrix comes once, under its first name.
---@return table<string, lumat.Matrix>
function Layer:parameters()
  local parameters, seen = {}, {}
  for _, entry in ipairs(compact.widen_parameters(members.entries(self))) do
    if entry.role.is_trained and not seen[entry.matrix] then
      parameters[entry.name], seen[entry.matrix] = entry.matrix, true
    end
  end
  return parameters
end

--- Converts and moves the parameters and buffers. Their handles stay the same.
---@param opts lumat.Placement
---@return nn.Class self
function Layer:to(opts, ...)
  local known = { dtype = { check.REAL_DTYPE }, device = { check.STRING } }
  local wanted = check.options(self.class_name .. ":to", known, opts, ...)
  if wanted.dtype then
    compact.widen_parameters(members.entries(self), true)
  end
  local moved = {}
  for _, entry in ipairs(members.entries(self)) do
    local matrix = members.storage_of(entry.matrix)
    local target = check.REAL_MATRIX.accepts(matrix) and wanted or { device = wanted.device }
    moved[matrix] = moved[matrix] or check.relay(pcall(matrix.to, matrix, target))
  end
  for matrix, replacement in pairs(moved) do
    if matrix ~= replacement then
      internal.rebind(matrix, replacement)
    end
  end
  return self
end

---@param layer nn.Class
---@param training boolean
---@return nn.Class layer
local function set_training(layer, training, ...)
  check.no_more(layer.class_name .. (training and ":train" or ":eval"), ...)
  layer.training = training
  members.walk(layer, function(_, value)
    if Layer.KIND.accepts(value) then
      value.training = training
    end
  end)
  return layer
end

---@return nn.Class self
function Layer:train(...)
  compact.widen_parameters(members.entries(self))
  return set_training(self, true, ...)
end

---@return nn.Class self
function Layer:eval(...)
  return set_training(self, false, ...)
end

Layer.compact = compact.layer
Layer.save = checkpoint.save

function Layer:merge_adapter(...)
  return require("lumat.nn.lora").merge(self, ...)
end

function Layer:load(...)
  compact.widen_parameters(members.entries(self))
  return checkpoint.load(self, ...)
end

for name in ("parameters to train eval compact merge_adapter save load"):gmatch("%S+") do
  Layer[name] = check.method("layer:" .. name, Layer.KIND, Layer[name])
end

return Layer
