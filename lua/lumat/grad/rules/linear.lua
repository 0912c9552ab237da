--- The gradient rule of linear, which finishes as much as it can while a product is in cache.
local core = require "lumat.native"
local placement = require "lumat.placement"

local lumat, internal = core.module, core.internal

local CPU_DOUBLES = { dtype = "double", device = "cpu" }

--- grad·weight for a compact weight, of which only a few rows at a time are widened.
---@param grad lumat.Matrix
---@param weight lumat.Weight
---@return lumat.Matrix
local function times_compact(grad, weight)
  local total = lumat.zeros(grad:nrow(), weight:ncol(), placement(grad))
  local count = math.ceil(2 ^ 20 / weight:ncol())
  for first = 1, weight:nrow(), count do
    local last = math.min(first + count - 1, weight:nrow())
    local rows = weight:take_rows(lumat.arange(first, last, CPU_DOUBLES))
    total:mul(grad:cols(first, last), rows, 1, 1)
    rows:free()
  end
  return total
end

--- It is nil if it has been added to the gradient that x already had.
---@param step lumat.Step
---@param grad lumat.Matrix
---@param weight lumat.Weight
---@return lumat.Matrix?
local function input_gradient(step, grad, weight)
  local source = step.needs[1] --[[@as lumat.Step]]
  if weight:dtype() ~= grad:dtype() then
    return times_compact(grad, weight)
  end
  ---@cast weight lumat.Matrix
  if source.owns_gradient then
    local total = source.gradient --[[@as lumat.Matrix]]
    total:mul(grad, weight, 1, 1)
    return nil
  end
  local activation = source.rule and source.rule.activation
  if not activation then
    return lumat.mul(grad, weight)
  end
  -- The gradient goes through the activation at once, and so to that step's input.
  step.needs[1] = source.needs[1]
  local operand = activation.reads_output and source.output or source[1]
  return internal.activated_input_grad(grad, weight, activation.gradient, operand)
end

---@type table<string, lumat.Rule>
return {
  linear = {
    backward = function(step, grad, x, weight)
      local needs = step.needs
      local of_x = needs[1] and input_gradient(step, grad, weight)
      if not needs[2] then
        return of_x, nil, grad
      end
      local of_weight, column_sums = internal.weight_grad(grad, x)
      return of_x, of_weight, needs[3] and needs[3].nrow == 1 and column_sums or grad
    end,
  },
}
