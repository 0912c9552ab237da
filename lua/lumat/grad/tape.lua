--- The record of the calls that depend on the parameters. While lumat.grad runs, the native module
--- calls `record` after each function that has a gradient rule, and `objection` before any other.
local Guard = require "lumat.grad.guard"
local Slot = require "lumat.grad.slot"
local Sources = require "lumat.grad.sources"
local backward = require "lumat.grad.backward"
local internal = require("lumat.native").internal
local rules = require "lumat.grad.rules"

local OVERWRITES = "this would overwrite a matrix that the gradient needs; make a new matrix "
  .. "instead, write into a clone of its m:detach(), or make the change outside lumat.grad"
local FREES = "the gradient needs this matrix; free it after lumat.grad has returned"
local STORES = "a value that depends on the parameters would lose its gradient in an existing "
  .. "matrix; make a new one with lumat.op(...) or concat_rows, or store its m:detach()"
local REUSES_STATS = "these statistics depend on the parameters, and carry no gradient; use "
  .. "colmean and colstd, or take the statistics of m:detach()"
local LACKS_RULE = "this call has no gradient rule; give it m:detach(), or a rule with "
  .. "lumat.with_gradient"

--- One recorded call. It is also the list of the call's arguments and the slot of its output, since
--- for small matrices making tables is most of the cost.
---@class lumat.Step: lumat.Slot
---@field [integer] any
---@field n integer the number of arguments
---@field rule lumat.Rule
---@field needs table<integer, lumat.Slot> by position, the arguments that need a gradient
---@field saved? table what the rule kept of the forward pass
---@field autocast lumat.AutocastSetting

---@class lumat.Tape
---@field sources lumat.Sources
---@field params lumat.Matrix[]
---@field guard_made? lumat.Guard
---@field slots table<any, lumat.Slot> by handle
---@field dependent_stats? table<any, boolean>
---@field steps lumat.Step[]
local Tape = {}
Tape.__index = Tape

--- The tape that is recording.
---@type lumat.Tape?
Tape.current = nil

--- For the native module: by name, the rule of a call to record, or false for one to ignore.
---@type table<string, lumat.Rule|false>
Tape.recorded_calls = {}
for name, rule in pairs(rules) do
  if not rule.refusal then
    Tape.recorded_calls[name] = not rule.constant and rule
  end
end

---@param params table<any, lumat.Matrix>
---@param keys any[] those of `params`, in an order that repeats
---@return lumat.Tape
function Tape.new(params, keys)
  local sources, slots = Sources.new(params, keys), {}
  local handles = {} -- since f may change the script's table
  for k, key in ipairs(keys) do
    handles[k], slots[params[key]] = params[key], sources.slot_of_key[key]
  end
  local self = { sources = sources, params = handles, slots = slots, steps = {} }
  return setmetatable(self, Tape)
end

---@param earlier? lumat.Tape
---@param succeeded boolean
---@return any ...
local function go_back_to(earlier, succeeded, ...)
  Tape.current = earlier
  if not succeeded then
    error((...), 0)
  end
  return ...
end

--- Returns the results of f, whose calls that tape records in place of the current one.
---@param tape? lumat.Tape nil for none
---@param f function
---@return any ...
function Tape.run(tape, f)
  local earlier = Tape.current
  Tape.current = tape
  return go_back_to(earlier, internal.record(tape, f))
end

--- Nil unless the value is a matrix that depends on the parameters.
---@param value any
---@return lumat.Slot?
function Tape:slot_of(value)
  if type(value) ~= "userdata" then
    return nil
  end
  local slot = self.slots[value] or self.sources:slot_for(value)
  if slot then
    self.slots[value] = slot
  end
  return slot
end

--- The slots of the arguments that depend on the parameters, by position, or nil if none does.
---@param arguments table
---@param ignored? integer a position
---@return table<integer, lumat.Slot>?
function Tape:slots_of(arguments, ignored)
  local slots
  for k = 1, arguments.n do
    local slot = k ~= ignored and self:slot_of(arguments[k])
    if slot then
      slots = slots or { nil, nil } -- with room for the usual two
      slots[k] = slot
    end
  end
  return slots
end

--- Made at the first write, which most tapes never see.
---@return lumat.Guard
function Tape:guard()
  self.guard_made = self.guard_made or Guard.new(self.params, self.steps)
  return self.guard_made
end

--- Whether the backward pass will use this handle.
---@param matrix lumat.Matrix
---@return boolean
function Tape:needs(matrix)
  return self:guard():forbids_freeing(matrix)
end

---@param arguments table
---@return boolean
function Tape:uses_dependent_stats(arguments)
  for k = 1, self.dependent_stats and arguments.n or 0 do
    local value = arguments[k]
    if self.dependent_stats[type(value) == "table" and value.stats or value] then
      return true
    end
  end
  return false
end

--- Appends the matrix that the last argument, a table of options, has under that key.
---@param arguments table
---@param key string
local function append_option(arguments, key)
  local opts = arguments[arguments.n]
  if type(opts) == "table" and rawget(opts, key) then
    arguments.n = arguments.n + 1
    arguments[arguments.n] = rawget(opts, key)
  end
end

--- A reason to refuse a call that will not be recorded.
---@param arguments table
---@param name string
---@param changes_self boolean
---@return string|false|nil
function Tape:objection(arguments, name, changes_self)
  local rule, target = rules[name], arguments[1]
  if rule and rule.option_input then
    append_option(arguments, rule.option_input)
  end
  local passes_gradient = not (rule and rule.constant)
  if passes_gradient and self:uses_dependent_stats(arguments) then
    return REUSES_STATS
  elseif not changes_self then
    return self:slots_of(arguments) and (rule and rule.refusal or LACKS_RULE)
  elseif name == "free" then
    return self:needs(target) and FREES
  elseif passes_gradient and self:slots_of(arguments, 1) then
    return STORES
  end
  return self:guard():forbids_writing(target) and OVERWRITES
end

---@param entries table
---@return table
local function copy_of(entries)
  local copy = {}
  for key, value in pairs(entries) do
    copy[key] = value
  end
  return copy
end

--- Replaces the tables in a list by copies, since the script may change them after the call.
---@param list table
---@param first integer
---@param last integer
local function copy_tables(list, first, last)
  for k = first, last do
    if type(list[k]) == "table" then
      local copy = copy_of(list[k])
      debug.setmetatable(copy, debug.getmetatable(list[k]))
      list[k] = copy
    end
  end
end

---@param step table its arguments, rule, needs and what it saved
---@param output lumat.Matrix
---@param nrow integer
---@param ncol integer
function Tape:append(step, output, nrow, ncol)
  copy_tables(step, step.rule.first_input or 1, step.n)
  if step.saved then
    copy_tables(step.saved, 1, step.saved.n or 0)
  end
  self.slots[output], self.steps[#self.steps + 1] = Slot.init(step, output, nrow, ncol), step
end

--- Returns a reason to refuse the call, if there is one.
---@param arguments table
---@param rule lumat.Rule
---@param output lumat.Matrix not int, and not empty
---@param nrow integer
---@param ncol integer
---@param second_result any
---@param factors? userdata of a product under lumat.autocast
---@return string?
function Tape:record(arguments, rule, output, nrow, ncol, second_result, factors)
  if self:uses_dependent_stats(arguments) then
    return REUSES_STATS
  elseif rule.of_list then
    arguments = copy_of(arguments[1])
    arguments.n = #arguments
  elseif rule.option_input then
    append_option(arguments, rule.option_input)
  end
  local needs = self:slots_of(arguments, rule.constant_argument)
  -- `to` may return its input, and a view of a parameter is known by its region.
  if not needs or self.slots[output] or rule.view and needs[1].region then
    return factors and internal.release_factors(factors)
  end
  if rule.measures and rule.measures(unpack(arguments, 1, arguments.n)) then
    self.dependent_stats = self.dependent_stats or {}
    self.dependent_stats[second_result] = true
  end
  if rule.save then
    arguments.saved = rule.save(second_result, unpack(arguments, 1, arguments.n))
  end
  arguments.rule, arguments.needs = rule, needs
  if factors then
    arguments.autocast = factors
  end
  self:append(arguments, output, nrow, ncol)
end

--- Uses up the tape.
---@param loss lumat.Matrix
---@return table<any, lumat.Matrix>
function Tape:gradients_of(loss)
  local last = self:slot_of(loss)
  if last then
    last:add(loss:create():fill(1), 1, 1, true)
  end
  -- From here on only the steps hold the forward pass, and each lets go of its part when done.
  self.slots, self.guard_made = {}, nil
  backward(self.steps)
  return self.sources:gradients()
end

return Tape
