--- The base of the optimizers: the settings, the state kept for each parameter, and the checks.
local Region = require "lumat.grad.region"
local RegionIndex = require "lumat.grad.region_index"
local check = require "lumat.check"
local groups = require "lumat.nn.optimizers.groups"
local internal = require("lumat.native").internal
local lumat = require "lumat"
local placement = require "lumat.placement"
local state_file = require "lumat.nn.optimizers.state_file"

---@alias nn.Update fun(weights: lumat.Matrix, grad: lumat.Matrix, state: table)
---@alias nn.OptimizerState table<string|number, table<string, lumat.Matrix>>

---@class nn.OptimizerBase
---@field name string
---@field options lumat.OptionList
---@field state_names fun(settings: table): string[]
---@field updater fun(settings: table, rate: number, steps: integer): nn.Update
---@field params table<string|number, lumat.Matrix>
---@field keys (string|number)[]
---@field param_groups nn.Group[]
---@field rate_factor? nn.Schedule
---@field state nn.OptimizerState
---@field steps integer
---@field [string] any the settings
local Optimizer = {}

---@type table<table, boolean>
local metatables = {}

--- An element under two keys would be updated twice, each time by its whole gradient.
---@param call string
---@param params table<string|number, lumat.Matrix>
---@param keys (string|number)[]
local function check_disjoint(call, params, keys)
  local key_of, index = {}, RegionIndex.new()
  for _, key in ipairs(keys) do
    local region = Region.of(params[key])
    local other = key_of[params[key]] or region and index:overlapping(region)
    if other then
      local format = "%s and %s are one matrix, which would take two steps%s"
      local detail = key_of[params[key]] and "" or " where these views of it overlap"
      check.fail(call, format, check.describe(other), check.describe(key), detail)
    end
    key_of[params[key]] = key
    if region then
      index:add(region, key)
    end
  end
end

---@alias nn.NewOptimizer fun(params: table<any, lumat.Matrix>, opts?: table): nn.OptimizerBase

---@param class table with name, options, state_names and updater
---@return nn.NewOptimizer
function Optimizer.define(class)
  local metatable = { __index = setmetatable(class, { __index = Optimizer }) }
  metatables[metatable] = true
  local known = { groups = { check.TABLE, {} }, schedule = { check.FUNCTION } }
  for name, option in pairs(class.options) do
    known[name] = option
  end
  return function(params, ...)
    local keys = check.matrices(class.name, "params", params)
    if #keys == 0 then
      check.fail(class.name, "params is empty; mark a layer's matrices with nn.parameter")
    end
    local self = setmetatable(check.options(class.name, known, ...), metatable)
    self.params, self.keys, self.state, self.steps = {}, keys, {}, 0
    check_disjoint(class.name, params, keys)
    for _, key in ipairs(keys) do
      self.params[key], self.state[key] = params[key], {}
    end
    self.param_groups, self.rate_factor = groups.new(self, self.groups), self.schedule
    self.groups, self.schedule = nil, nil -- scripts keep fields of their own under such names
    return self
  end
end

--- Each parameter's state, in the place where the parameter is now.
---@param settings table<string|number, table> by key
---@return nn.OptimizerState
function Optimizer:prepared_state(settings)
  local prepared = {}
  for key, weights in pairs(self.params) do
    local state, opts = {}, placement(weights)
    for name, matrix in pairs(self.state[key]) do
      local moved = matrix:to(opts)
      state[name] = moved == matrix and matrix or moved:keep()
    end
    for _, name in ipairs(self.state_names(settings[key])) do
      state[name] = state[name] or lumat.zeros(weights:nrow(), weights:ncol(), opts):keep()
    end
    prepared[key] = state
  end
  return prepared
end

---@param call string
---@param key string|number
---@param weights lumat.Matrix
---@param grad any
local function check_gradient(call, key, weights, grad)
  if not check.is_live_matrix(grad) then
    local format = "the gradient of %s must be a matrix, got %s"
    check.fail(call, format, check.describe(key), check.describe(grad))
  elseif check.layout(grad) ~= check.layout(weights) then
    local format = "%s is %s, but its gradient is %s"
    check.fail(call, format, check.describe(key), check.layout(weights), check.layout(grad))
  end
end

--- What the schedule multiplies the rates by in the next step.
---@param optimizer nn.OptimizerBase
---@param call string
---@return number
local function scheduled_factor(optimizer, call)
  local factor = not optimizer.rate_factor and 1 or optimizer.rate_factor(optimizer.steps + 1)
  return check.argument(call, "the result of the schedule", factor, check.NOT_NEGATIVE)
end

--- Changes every parameter, or none if a gradient does not fit. Other keys are ignored.
---@param grads table<any, lumat.Matrix>
function Optimizer:step(grads, ...)
  local call = self.name .. ":step"
  if internal.is_recording() then
    check.fail(call, "a step overwrites parameters; take it after lumat.grad has returned")
  end
  check.argument(call, "grads", grads, check.TABLE)
  check.no_more(call, ...)
  for _, key in ipairs(self.keys) do
    check_gradient(call, key, self.params[key], grads[key])
  end
  local settings, factor = groups.settings_by_key(self, call), scheduled_factor(self, call)
  self.state = self:prepared_state(settings)
  self.steps = self.steps + 1
  local updates = {} -- one for each group
  for _, key in ipairs(self.keys) do
    local own = settings[key]
    updates[own] = updates[own] or self.updater(own, own.lr * factor, self.steps)
    updates[own](self.params[key], grads[key], self.state[key])
  end
end

Optimizer.save = state_file.save
Optimizer.load = state_file.load

local KIND = check.kind("an optimizer", function(value)
  return metatables[getmetatable(value)] == true
end)

for _, name in ipairs { "step", "save", "load" } do
  Optimizer[name] = check.method("optimizer:" .. name, KIND, Optimizer[name])
end

return Optimizer
