--- nn.clip_grad_norm
local check = require "lumat.check"
local lumat = require "lumat"
local placement = require "lumat.placement"

local CALL = "nn.clip_grad_norm"

-- As in PyTorch, so that a norm of 0 divides nothing.
local EPSILON = 1e-6

local LIMIT = check.kind("a number from 0", function(value)
  return type(value) == "number" and value >= 0
end)

--- Scales the gradients in place, so that their joint norm is at most `most`.
---@param grads table<any, lumat.Matrix>
---@param most number
---@return lumat.Matrix norm before clipping; 1×1, since a number would wait for the GPU
return function(grads, most, ...)
  local keys = check.matrices(CALL, "grads", grads)
  check.argument(CALL, "max", most, LIMIT)
  check.no_more(CALL, ...)
  if #keys == 0 then
    return lumat.zeros(1, 1)
  end
  local norms = {}
  for k, key in ipairs(keys) do
    norms[k] = grads[key]:rownorm():colnorm():to(placement(grads[keys[1]]))
  end
  local norm = lumat.concat_cols(norms):rownorm()
  local factor = lumat.where(lumat.le(norm + EPSILON, most), 1, most / (norm + EPSILON))
  for _, grad in pairs(grads) do
    grad:mul_elem(grad, factor:to(placement(grad)))
  end
  return norm
end
