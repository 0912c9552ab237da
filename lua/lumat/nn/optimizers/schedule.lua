--- nn.schedule: a factor for the learning rate, as a function of the step's number.
local check = require "lumat.check"

local CALL = "nn.schedule"

local STEPS = check.kind("a whole number from 1, or a list of such", function(steps)
  local count = 0
  for _ in pairs(type(steps) == "table" and steps or {}) do
    count = count + 1
    if not check.SIZE.accepts(steps[count]) then
      return false
    end
  end
  return type(steps) == "table" or check.SIZE.accepts(steps)
end)

local OPTIONS = {
  warmup = { check.COUNT, 0 },
  cosine = { check.SIZE },
  floor = { check.FRACTION, 0 },
  steps = { STEPS, {} },
  gamma = { check.FRACTION, 0.1 },
}

--- How often the rate has dropped after so many steps.
---@param steps integer|integer[]
---@param taken integer
---@return integer
local function drops(steps, taken)
  if type(steps) == "number" then
    return math.floor(taken / steps)
  end
  local count = 0
  for _, milestone in
    ipairs(steps --[[@as integer[] ]])
  do
    count = count + (taken >= milestone and 1 or 0)
  end
  return count
end

---@param ... nn.ScheduleOptions?
---@return nn.Schedule
return function(...)
  local opts = check.options(CALL, OPTIONS, ...)
  local warmup, last = opts.warmup, opts.cosine
  if last and last <= warmup then
    check.fail(CALL, "the cosine ends at step %s, within the warm-up of %s steps", last, warmup)
  end
  local given = ... or {}
  for setting, part in pairs { floor = "cosine", gamma = "steps" } do
    if given[setting] and not given[part] then
      check.fail(CALL, "%s has no effect without %s", setting, part)
    end
  end
  return function(step)
    local taken = check.argument("schedule", "the step", step, check.SIZE) - 1
    local factor = opts.gamma ^ drops(opts.steps, taken)
    if step <= warmup then
      return factor * step / warmup
    end
    local progress = last and math.min((taken - warmup) / (last - warmup), 1) or 0
    return factor * (1 - (1 - opts.floor) * (1 - math.cos(math.pi * progress)) / 2)
  end
end
