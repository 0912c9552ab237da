--- A tape for a part of the forward pass whose steps are not to stay on the outer tape. Each
--- dependent matrix from outside is one of its inputs, and gets a second slot here.
local Guard = require "lumat.grad.guard"
local Slot = require "lumat.grad.slot"
local Tape = require "lumat.grad.tape"
local backward = require "lumat.grad.backward"
local unused_rows = require "lumat.grad.unused_rows"

---@class lumat.InnerTape: lumat.Tape
---@field outer_slot_of fun(value: any): lumat.Slot?
---@field inputs lumat.Slot[]
---@field outer_slots lumat.Slot[] for each input
---@field outer_guard? lumat.Guard
local InnerTape = setmetatable({}, Tape)
InnerTape.__index = InnerTape

---@param outer_slot_of fun(value: any): lumat.Slot?
---@return lumat.InnerTape
function InnerTape.new(outer_slot_of)
  local self = { outer_slot_of = outer_slot_of, inputs = {}, outer_slots = {} }
  self.slots, self.steps = {}, {}
  return setmetatable(self, InnerTape)
end

--- One for use while the outer tape records, which refuses all that the outer one would.
---@param outer lumat.Tape
---@return lumat.InnerTape
function InnerTape.within(outer)
  local self = InnerTape.new(function(value)
    return outer:slot_of(value)
  end)
  outer.dependent_stats = outer.dependent_stats or {}
  self.dependent_stats, self.outer_guard = outer.dependent_stats, outer:guard()
  return self
end

---@param value any
---@return lumat.Slot?
function InnerTape:slot_of(value)
  local outer_slot = type(value) == "userdata"
    and not self.slots[value]
    and self.outer_slot_of(value)
  if outer_slot then
    self.slots[value] = Slot.init({}, value, outer_slot.nrow, outer_slot.ncol)
    self.inputs[#self.inputs + 1] = self.slots[value]
    self.outer_slots[#self.inputs] = outer_slot
  end
  return self.slots[value]
end

---@return lumat.Guard
function InnerTape:guard()
  if not self.guard_made then
    self.guard_made = Guard.new({}, self.steps)
    self.guard_made.outer = self.outer_guard
  end
  return self.guard_made
end

--- Takes all steps so far, after which more may be recorded.
---@return lumat.Matrix[] gradients of the inputs, for a scope to spare
function InnerTape:backward()
  Tape.run(nil, function()
    backward(self.steps)
    unused_rows.settle()
  end)
  local gradients = {}
  self.slots, self.guard_made = {}, nil
  for k, input in ipairs(self.inputs) do
    self.slots[input.output], gradients[k] = input, input.gradient or nil
  end
  return gradients
end

--- Makes a table a step for the outer tape, whose arguments are the inputs.
---@param step table
---@param rule lumat.Rule
---@return table step
function InnerTape:fill_step(step, rule)
  step.rule, step.needs, step.n = rule, self.outer_slots, #self.inputs
  for k, input in ipairs(self.inputs) do
    step[k] = input.output
  end
  return step
end

return InnerTape
