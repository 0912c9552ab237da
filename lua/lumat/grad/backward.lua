--- The backward pass: from the last step to the first, each hands its gradient to its inputs.
local holders = require("lumat.native").internal.holders

--- The gradients of a step's arguments, by position.
---@param step lumat.Step
---@param grad lumat.Matrix
---@return table<integer, lumat.Matrix|false>
local function apply_rule(step, grad)
  local rule, arguments = step.rule, step.arguments
  if rule.of_list then
    return rule.backward(step, grad, arguments)
  end
  return { rule.backward(step, grad, unpack(arguments, 1, arguments.n)) }
end

---@param step lumat.Step
---@param grad lumat.Matrix
---@return boolean whether an input may have kept `grad` itself
local function propagate(step, grad)
  local needs, arguments = step.needs, step.arguments
  if step.rule.view then
    local window = step.rule.view(needs[1]:own_gradient(), unpack(arguments, 2, arguments.n))
    window:add(window, grad):free()
    return false
  end
  local gradients, is_passed_on = apply_rule(step, grad), false
  for k = 1, arguments.n do
    local input, gradient = needs[k], gradients[k]
    if input and gradient then
      is_passed_on = is_passed_on or gradient == grad
      input:add(gradient, gradient ~= grad and holders(gradient) == 1)
    end
  end
  return is_passed_on
end

--- Empties the list.
---@param steps lumat.Step[]
return function(steps)
  for position = #steps, 1, -1 do
    local step = steps[position]
    local grad = step.slot.gradient
    steps[position] = nil
    if grad and not propagate(step, grad) and step.slot.owns_gradient then
      step.slot.gradient:free() -- the next gradient gets this block while it is in cache
    end
  end
end
