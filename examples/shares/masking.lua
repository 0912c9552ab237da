--- Computes on additive shares: lists of matrices whose sum is the value.
--- This is numerical masking. It has no cryptographic guarantee, and no enclave guards the steps
--- that put a value together.
local lumat = require "lumat"
local noise_like = require "shares.noise"

local fn = lumat.fn
local LOG_OFFSET = 1e-3

---@alias shares.Shares lumat.Matrix[]

local masking = {}

--- Adds what `sum + share` rounds away to `lost`, by Knuth's two-sum.
local add_rounding_error = lumat.kernel(function(lost, sum, share)
  local rounded = sum + share
  local share_kept = rounded - sum
  local rounding_error = (sum - (rounded - share_kept)) + (share - share_kept)
  -- An infinite sum has an error of NaN, which must not replace it.
  return lost + fn.where(fn.eq(rounding_error, rounding_error), rounding_error, 0)
end)

local offset_log = lumat.kernel(function(x)
  return fn.log(x + LOG_OFFSET)
end)

local offset_log_grad = lumat.kernel(function(grad, x)
  return grad / (x + LOG_OFFSET)
end)

---@param shares shares.Shares
local function check_shares(shares)
  if type(shares) ~= "table" or #shares == 0 then
    error("shares must be a list of one or more matrices", 3)
  end
  for k, share in ipairs(shares) do
    if not lumat.is_matrix(share) then
      error(("share %d must be a matrix, got a %s"):format(k, type(share)), 3)
    elseif share:nrow() ~= shares[1]:nrow() or share:ncol() ~= shares[1]:ncol() then
      local problem = "shares must have one shape, but share %d is %dx%d and share 1 is %dx%d"
      error(problem:format(k, share:nrow(), share:ncol(), shares[1]:shape()), 3)
    end
  end
end

--- NaN and infinities count as 0, or one of them would spoil every element of every mask.
---@param x lumat.Matrix
---@return lumat.Matrix mean, lumat.Matrix deviation each 1×1
local function noise_scale(x)
  local finite = lumat.where(lumat.eq(x - x, 0), x, 0):reshape(1, x:nrow() * x:ncol())
  local mean, deviation = finite:rowmean(), finite:rowstd(0)
  -- With no deviation, each mask would be a copy of x.
  return mean, lumat.where(deviation, deviation, lumat.where(mean, mean:abs(), 1))
end

--- The sum of the shares, as accurate as if it had been taken in twice the precision.
---@param shares shares.Shares
---@return lumat.Matrix
function masking.combine(shares)
  check_shares(shares)
  local sum, lost = shares[1], shares[1]:create():fill(0)
  for k = 2, #shares do
    sum, lost = sum + shares[k], add_rounding_error(lost, sum, shares[k])
  end
  return sum + lost
end

--- All shares but the last are Gaussian noise with the mean and deviation of x.
---@param x lumat.Matrix
---@param count integer
---@return shares.Shares
function masking.split(x, count)
  if not lumat.is_matrix(x) or x:dtype() == "int" then
    error("only a float or double matrix can be split", 2)
  elseif type(count) ~= "number" or count < 1 or count % 1 ~= 0 then
    error("the number of shares must be a whole number from 1, got " .. tostring(count), 2)
  end
  local mean, deviation = noise_scale(x)
  local shares = {}
  for k = 1, count - 1 do
    local mask = noise_like(x)
    shares[k] = mask:mul_elem(mask, deviation):add(mask, mean)
  end
  shares[count] = -x -- so that the remainder is rounded only once
  shares[count] = -masking.combine(shares)
  return shares
end

--- Shares of x·weightᵀ + bias. Only the first gets the bias, so that the sum has it once.
---@param shares shares.Shares of x
---@param weight lumat.Matrix outputs × inputs
---@param bias? lumat.Matrix one row
---@return shares.Shares
function masking.linear(shares, weight, bias)
  check_shares(shares)
  local outputs = {}
  for k, share in ipairs(shares) do
    outputs[k] = lumat.mul(share, weight, 1, 0, "N", "T")
  end
  outputs[1] = bias and outputs[1] + bias or outputs[1]
  return outputs
end

--- Shares of the gradients of `linear`. That of the weight is a product of two masked values, which
--- is not linear in both, so the input is combined.
---@param grad shares.Shares of the gradient at the output
---@param input shares.Shares
---@param weight lumat.Matrix
---@return shares.Shares of_input, shares.Shares of_weight, shares.Shares of_bias
function masking.linear_grad(grad, input, weight)
  check_shares(grad)
  local x = masking.combine(input)
  local of_input, of_weight, of_bias = {}, {}, {}
  for k, share in ipairs(grad) do
    of_input[k] = share * weight
    of_weight[k] = lumat.mul(share, x, 1, 0, "T", "N")
    of_bias[k] = share:colsum()
  end
  return of_input, of_weight, of_bias
end

--- Fresh shares of kernel(x, ...).
---@param kernel lumat.Kernel
---@param shares shares.Shares of x
---@param ... lumat.Input the kernel's other arguments, which are not masked
---@return shares.Shares
function masking.apply(kernel, shares, ...)
  return masking.split(kernel(masking.combine(shares), ...), #shares)
end

--- Fresh shares of the gradient at the input of `apply`.
---@param kernel lumat.Kernel
---@param grad shares.Shares of the gradient at the output
---@param input shares.Shares
---@param ... lumat.Input as for `apply`
---@return shares.Shares
function masking.apply_grad(kernel, grad, input, ...)
  local weights, x, others = masking.combine(grad), masking.combine(input), { ... }
  local _, grads = lumat.grad(function()
    return lumat.mul_elem(kernel(x, unpack(others)), weights):allsum()
  end, { x })
  return masking.split(grads[1], #input)
end

--- Shares of log(x + 1e-3).
---@param shares shares.Shares of x
---@return shares.Shares
function masking.log(shares)
  return masking.apply(offset_log, shares)
end

--- Shares of grad / (x + 1e-3).
---@param grad shares.Shares
---@param input shares.Shares of x
---@return shares.Shares
function masking.log_grad(grad, input)
  return masking.apply(offset_log_grad, grad, masking.combine(input))
end

return masking
