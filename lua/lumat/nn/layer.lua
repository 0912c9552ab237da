--- The base of every layer, and nn.class.
local KVCache = require "lumat.nn.kv_cache"
local check = require "lumat.check"
local checkpoint = require "lumat.nn.checkpoint"
local compact = require "lumat.nn.compact"
local internal = require("lumat.native").internal
local members = require "lumat.nn.members"

---@type table<string, any>
local Layer = { training = true }

---@type table<table, boolean>
local classes = setmetatable({}, { __mode = "k" })

Layer.KIND = check.kind("a layer", function(value)
  return type(value) == "table" and classes[getmetatable(value)] == true
end)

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

---@param layer nn.Class
---@return string
local function heading(layer)
  return ("%s(%s)"):format(layer.class_name, layer:settings_text())
end

--- The layers directly within this one.
---@param layer nn.Class
---@return { name: string, layer: nn.Class }[]
local function children(layer)
  local found = {}
  members.walk(layer, function(name, value, _, key)
    if Layer.KIND.accepts(value) then
      found[#found + 1] = { name = name ~= "" and name or key, layer = value }
      return true
    end
  end)
  return found
end

---@param layer nn.Class
---@param ancestors? table<nn.Class, boolean> a layer may refer to one that holds it
---@return string
local function outline(layer, ancestors)
  local lines, above = { heading(layer) }, setmetatable({ [layer] = true }, { __index = ancestors })
  for _, child in ipairs(children(layer)) do
    if not above[child.layer] then
      lines[#lines + 1] = ("%s: %s"):format(child.name, outline(child.layer, above))
    end
  end
  return (table.concat(lines, "\n"):gsub("\n", "\n  "))
end

--- The layer that the latest error left, so that the next one out can say which child it was.
local failed = setmetatable({}, { __mode = "v" })

--- Adds to an error a line on the layer that it passes through.
---@param layer nn.Class
---@param input any
---@param succeeded boolean
---@return any ...
local function traced(layer, input, succeeded, ...)
  local problem = ...
  if succeeded and layer.takes_geometry and select("#", ...) == 2 and select(2, ...) == nil then
    return (...) -- a trailing nil would be one argument too many in nn.mse(target, layer(x))
  elseif succeeded or type(problem) ~= "string" then
    return check.relay(succeeded, ...)
  end
  local place = ""
  for _, child in ipairs(problem == failed.problem and children(layer) or {}) do
    if child.layer == failed.layer and place == "" then
      place = ("%q of "):format(child.name)
    end
  end
  local line = ("\n  in %s%s, given %s"):format(place, heading(layer), check.describe(input))
  failed.layer, failed.problem = layer, select(2, pcall(check.relay, false, problem .. line))
  error(failed.problem, 0)
end

--- Calls `forward`. A cache among the options is checked first, and put back after an error.
---@param layer nn.Class
---@return any ...
local function run(layer, ...)
  local opts = select(-1, nil, ...)
  local cache = type(opts) == "table" and rawget(opts, "cache")
  if KVCache.KIND.accepts(cache) then
    cache:check_owner(layer.class_name, layer)
    return traced(layer, (...), cache:protected_forward(layer, ...))
  end
  return traced(layer, (...), pcall(layer.forward, layer, ...))
end

---@param class table
---@return nn.Class
local function construct(class, ...)
  local layer = setmetatable({}, class)
  check.relay(pcall(layer.init, layer, ...))
  return layer
end

local CLASS = check.kind("a class from nn.class", function(value)
  return value == nil or classes[value] == true
end)

--- A new class of layers. Calling it runs its `init`, and calling a layer runs its `forward`.
---@param name string
---@param parent? nn.Class
---@return nn.Class
function Layer.class(name, parent, ...)
  check.argument("nn.class", "the name", name, check.STRING)
  check.argument("nn.class", "the parent", parent, CLASS)
  check.no_more("nn.class", ...)
  local class = { class_name = name, __call = run, __tostring = outline }
  class.__index, classes[class] = class, true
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

local REAL_DTYPE = check.kind('"float" or "double"', function(dtype)
  return dtype == "float" or dtype == "double"
end)

--- Converts and moves the parameters and buffers. Their handles stay the same.
---@param opts lumat.Placement
---@return nn.Class self
function Layer:to(opts, ...)
  local known = { dtype = { REAL_DTYPE }, device = { check.STRING } }
  local wanted = check.options(self.class_name .. ":to", known, opts, ...)
  if wanted.dtype then
    compact.widen_parameters(members.entries(self))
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

function Layer:load(...)
  compact.widen_parameters(members.entries(self))
  return checkpoint.load(self, ...)
end

for _, name in ipairs { "parameters", "to", "train", "eval", "compact", "save", "load" } do
  Layer[name] = check.method("layer:" .. name, Layer.KIND, Layer[name])
end

return Layer
