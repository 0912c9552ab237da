--- The record of the calls that depend on the parameters. The native module calls `before` and
--- `after` around each of its functions while lumat.grad runs.
local Guard = require "lumat.grad.guard"
local Slot = require "lumat.grad.slot"
local Sources = require "lumat.grad.sources"
local check = require "lumat.check"
local holders = require("lumat.native").internal.holders
local rules = require "lumat.grad.rules"

local OVERWRITES = "this would overwrite a matrix that the gradient needs; make a new matrix "
  .. "instead, write into a clone of its m:detach(), or make the change outside lumat.grad"
local FREES = "the gradient needs this matrix; free it after lumat.grad has returned"
local STORES = "a value that depends on the parameters would lose its gradient in an existing "
  .. "matrix; make a new one with lumat.op(...) or concat_rows, or store its m:detach()"
local REUSES_STATS = "these statistics depend on the parameters, and carry no gradient; use "
  .. "colmean and colstd, or take the statistics of m:detach()"
local LACKS_RULE = "this call has no gradient rule; give it m:detach()"

---@class lumat.Step
---@field rule lumat.Rule
---@field arguments table with their count as n
---@field inputs table<integer, lumat.Slot> by position, for those that depend on the parameters
---@field output lumat.Slot

---@class lumat.Tape
---@field sources lumat.Sources
---@field guard lumat.Guard
---@field slots table<any, lumat.Slot> by handle
---@field dependent_stats table<any, boolean>
---@field steps lumat.Step[]
local Tape = {}
Tape.__index = Tape

---@param params table<any, lumat.Matrix>
---@return lumat.Tape
function Tape.new(params)
  local sources = Sources.new(params, check.sorted_keys(params))
  local self =
    { sources = sources, guard = Guard.new(), slots = {}, dependent_stats = {}, steps = {} }
  for key, matrix in pairs(params) do
    self.slots[matrix] = sources.slot_of_key[key]
    self.guard:keep(matrix, true)
  end
  return setmetatable(self, Tape)
end

--- Nil unless the value is a matrix that depends on the parameters.
---@param value any
---@return lumat.Slot?
function Tape:slot_of(value)
  if type(value) ~= "userdata" then
    return nil
  end
  self.slots[value] = self.slots[value] or self.sources:slot_for(value)
  return self.slots[value]
end

---@param values table
---@param count integer
---@return boolean
function Tape:any_depends(values, count)
  for k = 1, count do
    if self:slot_of(values[k]) then
      return true
    end
  end
  return false
end

---@return boolean
function Tape:uses_dependent_stats(...)
  for k = 1, next(self.dependent_stats) and select("#", ...) or 0 do
    local value = select(k, ...)
    if self.dependent_stats[type(value) == "table" and value.stats or value] then
      return true
    end
  end
  return false
end

---@param name string
---@param target any
---@return string|false
function Tape:objection_to_change(name, target, ...)
  if name == "free" then
    return self.guard:forbids_freeing(target) and FREES
  elseif not (rules[name] or {}).constant and self:any_depends({ ... }, select("#", ...)) then
    return STORES
  end
  return self.guard:forbids_writing(target) and OVERWRITES
end

--- A reason to refuse the call, or whether to record it.
---@param name string
---@param changes_self boolean
---@return string|boolean
function Tape:before(name, changes_self, ...)
  local rule = rules[name]
  local is_constant = rule and rule.constant
  if not is_constant and self:uses_dependent_stats(...) then
    return REUSES_STATS
  elseif changes_self then
    return self:objection_to_change(name, ...)
  elseif is_constant then
    return false
  elseif rule and rule.of_list then
    local list = ...
    return type(list) == "table" and self:any_depends(list, #list)
  elseif not self:any_depends({ ... }, select("#", ...)) then
    return false
  end
  return not rule and LACKS_RULE or rule.refusal or true
end

--- The script may change its lists and options after the call.
---@return table
local function snapshot(...)
  local arguments = { n = select("#", ...), ... }
  for k = 1, arguments.n do
    if type(arguments[k]) == "table" then
      local copy = {}
      for key, value in pairs(arguments[k]) do
        copy[key] = value
      end
      arguments[k] = copy
    end
  end
  return arguments
end

---@param name string
---@param output lumat.Matrix
---@param second_result any
function Tape:after(name, output, second_result, ...)
  local rule = rules[name]
  local is_new = not self.slots[output]
  if not is_new or output:dtype() == "int" or output:nrow() == 0 or output:ncol() == 0 then
    return
  elseif rule.view and self.slots[...].region then
    return -- a view of a parameter is known by its region
  elseif rule.measures and rule.measures(...) then
    self.dependent_stats[second_result] = true
  end

  local arguments = rule.prepare and snapshot(rule.prepare(second_result, ...)) or snapshot(...)
  local values = rule.of_list and arguments[1] or arguments
  local inputs = {}
  for k = 1, values.n or #values do
    inputs[k] = (rule[k] or rule.of_list or rule.view) and self:slot_of(values[k]) or nil
  end
  if next(inputs) == nil then
    return
  end
  for k = 1, values.n or #values do
    self.guard:keep(values[k], not rule.reads_only_shapes)
  end
  self.guard:keep(output, true)
  self.slots[output] = Slot.new(output)
  table.insert(
    self.steps,
    { rule = rule, arguments = arguments, inputs = inputs, output = self.slots[output] }
  )
end

--- Hands the gradient of a step's output to its inputs.
---@param step lumat.Step
---@param err lumat.Matrix
---@return boolean whether an input kept `err` itself
local function propagate(step, err)
  local rule, arguments = step.rule, step.arguments
  if rule.view then
    local window = rule.view(step.inputs[1]:own_gradient(), unpack(arguments, 2, arguments.n))
    window:add(window, err)
    return false
  end
  local shares = rule.of_list and rule.of_list(err, arguments[1])
  local is_kept = false
  for k = 1, shares and #shares or arguments.n do
    local input = step.inputs[k]
    if input then
      local share = input:fitted(
        shares and shares[k] or rule[k](err, step.output.matrix, unpack(arguments, 1, arguments.n))
      )
      is_kept = is_kept or share == err
      input:add(share, share ~= err and holders(share) == 1)
    end
  end
  return is_kept
end

--- Uses up the tape.
---@param loss lumat.Matrix
---@return table<any, lumat.Matrix>
function Tape:gradients_of(loss)
  local last = self:slot_of(loss)
  if last then
    last:add(loss:create():fill(1), true)
  end
  -- From here on only the steps hold the forward pass, which goes as they are undone.
  self.slots, self.guard = {}, Guard.new()
  for _ = 1, #self.steps do
    local step = table.remove(self.steps)
    local err = step.output.gradient
    if err and not propagate(step, err) and step.output.owns_gradient then
      err:free() -- the next share gets this block while it is in cache
    end
  end
  return self.sources:gradients()
end

return Tape
