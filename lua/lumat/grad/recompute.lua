--- lumat.recompute. The function is recorded on an inner tape, which is then thrown away. One step
--- stands for it, and the backward pass records the function again when it reaches that step.
local InnerTape = require "lumat.grad.inner_tape"
local Slot = require "lumat.grad.slot"
local Tape = require "lumat.grad.tape"
local autocast = require "lumat.autocast"
local check = require "lumat.check"
local core = require "lumat.native"
local scope = require "lumat.scope"

local lumat, internal = core.module, core.internal

local CALL = "lumat.recompute"

--- What a step keeps in order to run the function again.
---@class lumat.Recomputation: lumat.Step
---@field call fun(): any
---@field random_state { seed: integer, draws: integer }
---@field precision lumat.AutocastSetting
---@field step_count integer
---@field results table<integer, lumat.Slot> what outlived the call, by the number of its step

---@param from lumat.Slot
---@param to lumat.Slot
local function move_gradient(from, to)
  if from.gradient then
    to:add(from.gradient, from.nrow, from.ncol, from.owns_gradient)
    from.gradient, from.owns_gradient = false, false
  end
end

--- A tape for the second run. It notes what each write replaces, so that a buffer such as
--- BatchNorm's does not change twice.
---@param step lumat.Recomputation
---@param overwritten lumat.Matrix[][] gets a handle and a copy for each write
---@return lumat.InnerTape
local function second_tape(step, overwritten)
  local outer_slots = {}
  for k = 1, step.n do
    outer_slots[step[k]] = step.needs[k]
  end
  local tape = InnerTape.new(function(value)
    return outer_slots[value]
  end)
  function tape:objection(arguments, name, changes_self)
    local target = arguments[1]
    if changes_self and name ~= "free" and check.is_live_matrix(target) then
      overwritten[#overwritten + 1] = { target:detach():keep(), target:clone():keep() }
    end
    return Tape.objection(self, arguments, name, changes_self)
  end
  return tape
end

--- NaN equals NaN here.
---@param a lumat.Matrix
---@param b? lumat.Matrix
---@return boolean
local function are_equal(a, b)
  return b ~= nil
    and check.layout(a) == check.layout(b)
    and lumat.where(lumat.eq(a, a), lumat.ne(a, b), lumat.eq(b, b)):max() == 0
end

--- The guard cannot see all that f reads, such as Lua values, so its results are compared.
---@param step lumat.Recomputation
---@param tape lumat.InnerTape
---@return boolean
local function repeats(step, tape)
  local is_same = #tape.steps == step.step_count
  for number, result in pairs(is_same and step.results or {}) do
    is_same = is_same and scope.run(are_equal, result.output, tape.steps[number].output)
  end
  return is_same
end

---@param step lumat.Recomputation
---@param tape lumat.InnerTape
---@return lumat.Matrix[] gradients of the tape's inputs
local function differentiate(step, tape)
  lumat.set_random_state(step.random_state)
  autocast.under(step.precision, Tape.run, tape, step.call)
  if not repeats(step, tape) then
    local advice = "nothing that it reads may change until lumat.grad has returned"
    check.fail(CALL, "f gave another result when it ran again; %s", advice)
  end
  for number, result in pairs(step.results) do
    move_gradient(result, tape.steps[number])
  end
  return tape:backward()
end

---@param step lumat.Recomputation
---@return boolean
local function has_gradient(step)
  for _, result in pairs(step.results) do
    if result.gradient then
      return true
    end
  end
  return false
end

---@type lumat.Rule
local RULE = {}

---@param step lumat.Recomputation
function RULE.replay(step)
  if not has_gradient(step) then
    return
  end
  local overwritten, random_state = {}, lumat.random_state()
  local tape = second_tape(step, overwritten)
  local succeeded, problem = pcall(scope.run, differentiate, step, tape)
  lumat.set_random_state(random_state)
  for k = #overwritten, 1, -1 do
    local target, copy = unpack(overwritten[k])
    target:copy(copy):free()
    copy:free()
  end
  if not succeeded then
    error(problem, 0)
  end
  for k, input in ipairs(tape.inputs) do
    move_gradient(input, tape.outer_slots[k])
  end
end

--- That of a step which only gathers a result's gradient, until the replay takes it away.
---@type lumat.Rule
local RESULT = {}

--- Gives the outer tape a step for each result that is still there, and then one for the call.
---@param outer lumat.Tape
---@param inner lumat.InnerTape
---@param step lumat.Recomputation
---@return any ... the results of the call
local function summarize(outer, inner, step, ...)
  step.step_count, step.results = #inner.steps, {}
  for number, taken in ipairs(inner.steps) do
    if check.is_live_matrix(taken.output) then
      outer:append({ rule = RESULT, needs = {}, n = 0 }, taken.output, taken.nrow, taken.ncol)
      step.results[number] = outer.slots[taken.output]
    end
    if taken.autocast then
      internal.release_factors(taken.autocast)
    end
  end
  if next(step.results) then
    table.insert(outer.steps, setmetatable(inner:fill_step(step, RULE), Slot))
    scope.suspend_for(outer)
  end
  return ...
end

---@param f function
---@return any ... the results of f
return function(f, ...)
  check.argument(CALL, "f", f, check.CALLABLE)
  local outer = Tape.current
  if not outer then
    return scope.run(f, ...)
  end
  local arguments, count = { ... }, select("#", ...)
  local step = { random_state = lumat.random_state(), precision = autocast.current() }
  function step.call()
    return f(unpack(arguments, 1, count))
  end
  local inner = InnerTape.within(outer)
  return summarize(outer, inner, step, scope.run(Tape.run, inner, step.call))
end
