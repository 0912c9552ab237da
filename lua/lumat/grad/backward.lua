--- The backward pass: from the last step to the first, each hands its gradient to its inputs.
local autocast = require "lumat.autocast"
local internal = require("lumat.native").internal
local scope = require "lumat.scope"

local shape_and_holders = internal.shape_and_holders

-- From so many elements on, freeing a rule's intermediate results is worth the cost of a scope.
local LEAST_SCOPED = 2 ^ 14

---@param step lumat.Step
---@param grad lumat.Matrix
---@param k integer
---@param gradient? lumat.Matrix|false
local function hand_over(step, grad, k, gradient)
  local input = step.needs[k]
  if input and rawequal(gradient, grad) then
    step.owns_gradient = false
    input:add(grad, step.nrow, step.ncol, false)
  elseif input and gradient then
    local nrow, ncol, holders = shape_and_holders(gradient)
    input:add(gradient, nrow, ncol, holders == 1)
  end
end

--- Takes the first two gradients by name, which spares most steps a table.
---@param step lumat.Step
---@param grad lumat.Matrix
---@param first? lumat.Matrix|false
---@param second? lumat.Matrix|false
local function hand_over_all(step, grad, first, second, ...)
  hand_over(step, grad, 1, first)
  hand_over(step, grad, 2, second)
  for k = 3, step.n do
    hand_over(step, grad, k, (select(k - 2, ...)))
  end
end

---@param step lumat.Step
---@return boolean
local function is_large(step)
  local first = step.needs[1] or step
  return math.max(step.nrow * step.ncol, first.nrow * first.ncol) >= LEAST_SCOPED
end

---@param step lumat.Step
---@param grad lumat.Matrix
local function propagate(step, grad)
  local rule = step.rule
  if rule.view then
    local window = rule.view(step.needs[1]:own_gradient(), unpack(step, 2, step.n))
    window:add(window, grad):free()
  elseif rule.of_list then
    for k, gradient in ipairs(rule.backward(step, grad)) do
      hand_over(step, grad, k, gradient)
    end
  elseif not rule.runs_script and is_large(step) then
    hand_over_all(step, grad, scope.run(rule.backward, step, grad, unpack(step, 1, step.n)))
  else
    hand_over_all(step, grad, rule.backward(step, grad, unpack(step, 1, step.n)))
  end
end

---@param steps lumat.Step[]
local function propagate_all(steps)
  for position = #steps, 1, -1 do
    local step = steps[position]
    steps[position] = nil
    if step.rule.replay then
      step.rule.replay(step)
    elseif step.gradient and step.autocast then
      internal.share_rounding(step.autocast, step.gradient)
      autocast.under(step.autocast, propagate, step, step.gradient)
      internal.release_factors(step.autocast)
    elseif step.gradient then
      propagate(step, step.gradient)
    end
    step:drop_gradient()
  end
end

--- Empties the list. Each step has the precision of its forward call, whatever the caller's is.
---@param steps lumat.Step[]
return function(steps)
  autocast.under(nil, propagate_all, steps)
end
