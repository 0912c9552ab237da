--- The simple losses, and what they share with nn.cross_entropy.
--- Each is a mean, as a 1×1 matrix, and none broadcasts.
local check = require "lumat.check"
local lumat = require "lumat"

local losses = {}

---@param call string
---@param a lumat.Matrix
---@param b lumat.Matrix
function losses.check_pair(call, a, b, ...)
  check.argument(call, "the first argument", a, check.MATRIX)
  check.argument(call, "the second argument", b, check.MATRIX)
  check.no_more(call, ...)
  if a:nrow() ~= b:nrow() or a:ncol() ~= b:ncol() then
    local format = "shapes differ: %s and %s; a loss does not broadcast"
    check.fail(call, format, check.shape(a), check.shape(b))
  end
end

--- Whether `labels` has a probability for each class, and not a class number for each row.
---@param logits lumat.Matrix
---@param labels lumat.Indices
---@return boolean
function losses.are_probabilities(logits, labels)
  return check.is_live_matrix(labels)
    and labels:ncol() > 1
    and (labels:nrow() > 1 or (logits:nrow() == 1 and labels:ncol() == logits:ncol()))
end

--- Each cost times its probability. What never happens costs 0, where 0·inf would be NaN.
losses.expected = lumat.mul_grad

--- The mean squared difference.
---@param a lumat.Matrix
---@param b lumat.Matrix
---@return lumat.Matrix
function losses.mse(a, b, ...)
  losses.check_pair("nn.mse", a, b, ...)
  return check.relay(pcall(function()
    return ((a - b) ^ 2):allmean()
  end))
end

--- The cross-entropy of sigmoid(logits) with targets from 0 to 1.
---@param logits lumat.Matrix
---@param targets lumat.Matrix
---@return lumat.Matrix
function losses.bce_with_logits(logits, targets, ...)
  losses.check_pair("nn.bce_with_logits", logits, targets, ...)
  return check.relay(pcall(function()
    local if_true, if_false = (-logits):softplus(), logits:softplus()
    return (losses.expected(targets, if_true) + losses.expected(1 - targets, if_false)):allmean()
  end))
end

return losses
