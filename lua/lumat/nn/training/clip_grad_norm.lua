--- nn.clip_grad_norm
local check = require "lumat.check"
local lumat = require "lumat"
local placement = require "lumat.placement"

local CALL = "nn.clip_grad_norm"

-- As in PyTorch, so that a norm of 0 divides nothing.
local EPSILON = 1e-6

-- Gradients in this unit have a norm that fits their dtype.
local LARGE_UNIT = 2 ^ 32
-- A smaller factor loses digits in float, so it is applied in steps.
local LEAST_FACTOR = 2 ^ -100

local LIMIT = check.kind("a number from 0", function(value)
  return type(value) == "number" and value >= 0
end)

--- With one wait for the GPU.
---@param grads table<any, lumat.Matrix>
---@param keys any[]
---@return number
local function joint_norm(grads, keys)
  local norms, doubles = {}, placement(grads[keys[1]], "double")
  for k, key in ipairs(keys) do
    norms[k] = grads[key]:rownorm():colnorm():to(doubles)
  end
  return lumat.concat_cols(norms):norm()
end

--- For when that norm is not finite. The gradients may yet be.
---@param grads table<any, lumat.Matrix>
---@param keys any[]
---@return number norm in LARGE_UNIT
---@return any key of a gradient that is not finite
local function large_norm(grads, keys)
  local norms = {}
  for k, key in ipairs(keys) do
    norms[k] = (grads[key] / LARGE_UNIT):norm()
    if norms[k] * 0 ~= 0 then
      return norms[k], key
    end
  end
  return lumat.matrix(norms, { dtype = "double", device = "cpu" }):norm()
end

---@param grads table<any, lumat.Matrix>
---@param factor number
local function scale(grads, factor)
  for _, grad in pairs(grads) do
    grad:add(grad, grad, factor, 0)
  end
end

--- Scales the gradients in place, so that their joint norm is at most `most`.
---@param grads table<any, lumat.Matrix>
---@param most number
---@return lumat.Matrix norm before clipping, 1×1
return function(grads, most, ...)
  local keys = check.matrices(CALL, "grads", grads)
  check.argument(CALL, "max", most, LIMIT)
  check.no_more(CALL, ...)
  if #keys == 0 then
    return lumat.zeros(1, 1)
  end
  local norm, unit, key = joint_norm(grads, keys), 1, nil
  if norm * 0 ~= 0 and most < math.huge then
    unit, norm, key = LARGE_UNIT, large_norm(grads, keys)
  end
  if key then
    local format = "the gradient of %s has %s, so nothing was clipped"
    check.fail(CALL, format, check.describe(key), norm == norm and "an infinity" or "a NaN")
  end
  local result = lumat.full(1, 1, norm * unit, placement(grads[keys[1]]))
  local wanted, present = most / unit, norm + EPSILON
  while wanted > 0 and wanted < present * LEAST_FACTOR do
    scale(grads, LEAST_FACTOR)
    present = present * LEAST_FACTOR
  end
  if wanted < present then
    scale(grads, wanted / present)
  end
  return result
end
