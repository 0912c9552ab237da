--- nn.gradcheck
local check = require "lumat.check"
local lumat = require "lumat"

local CALL = "nn.gradcheck"

-- About the cube root of the precision, where rounding and curvature cause equal errors.
local STEP = { float = 5e-3, double = 6e-6 }

--- The derivative of f along one element, which is put back even if f fails.
---@param f fun(): lumat.Matrix
---@param matrix lumat.Matrix
---@param i integer
---@param j integer
---@param step number
---@return number
local function central_difference(f, matrix, i, j, step)
  local value = matrix:get(i, j)
  local succeeded, estimate = pcall(function()
    local above = matrix:set(i, j, value + step):get(i, j)
    local at_above = f():item()
    local below = matrix:set(i, j, value - step):get(i, j)
    return (at_above - f():item()) / (above - below)
  end)
  matrix:set(i, j, value)
  return check.relay(succeeded, estimate)
end

--- The largest |gradient − central difference| / max(1, |central difference|), and where it is.
--- NaN counts as an infinite error.
---@param f fun(): lumat.Matrix gets the same random numbers each time
---@param params table<any, lumat.Matrix>
---@param ... { step: number? }? the options
---@return number error
---@return any key, integer? i, integer? j
return function(f, params, ...)
  check.argument(CALL, "f", f, check.FUNCTION)
  local keys = check.matrices(CALL, "params", params)
  local opts = check.options(CALL, { step = { check.POSITIVE } }, ...)
  local random_state = lumat.random_state()
  local function repeated()
    lumat.set_random_state(random_state)
    return f()
  end
  local _, grads = lumat.grad(f, params)
  local largest, place = 0, {}
  for _, key in ipairs(keys) do
    local matrix = params[key]
    for i, row in ipairs(grads[key]:totable()) do
      for j, gradient in ipairs(row) do
        local estimate =
          central_difference(repeated, matrix, i, j, opts.step or STEP[matrix:dtype()])
        local difference = math.abs(gradient - estimate) / math.max(1, math.abs(estimate))
        if difference ~= difference then
          return math.huge, key, i, j
        elseif difference > largest then
          largest, place = difference, { key = key, i = i, j = j }
        end
      end
    end
  end
  return largest, place.key, place.i, place.j
end
