--- The losses. Each is a mean, as a 1×1 matrix, and none broadcasts.
local check = require "lumat.check"
local lumat = require "lumat"

local losses = {}

local LARGEST = { float = (2 - 2 ^ -23) * 2 ^ 127, double = (2 - 2 ^ -52) * 2 ^ 1023 }

---@param call string
---@param a lumat.Matrix
---@param b lumat.Matrix
local function check_pair(call, a, b, ...)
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
---@param probabilities lumat.Matrix
---@param costs lumat.Matrix
---@return lumat.Matrix
local function expected(probabilities, costs)
  local finite = costs:clamp(-math.huge, LARGEST[costs:dtype()])
  return lumat.mul_elem(probabilities, lumat.where(probabilities, costs, finite))
end

---@param logits lumat.Matrix
---@param probabilities lumat.Matrix
---@return lumat.Matrix
local function soft_cross_entropy(logits, probabilities)
  return expected(probabilities, 0 - logits:logsoftmax()):rowsum()
end

---@param logits lumat.Matrix m×n
---@param labels lumat.Indices m class numbers from 1, or an m×n matrix of probabilities
---@return lumat.Matrix
function losses.cross_entropy(logits, labels, ...)
  check.argument("nn.cross_entropy", "logits", logits, check.REAL_MATRIX)
  check.no_more("nn.cross_entropy", ...)
  local of_rows = lumat.cross_entropy
  if losses.are_probabilities(logits, labels) then
    check_pair("nn.cross_entropy", logits, labels --[[@as lumat.Matrix]])
    of_rows = soft_cross_entropy
  end
  return check.relay(pcall(of_rows, logits, labels)):allmean()
end

--- The mean squared difference.
---@param a lumat.Matrix
---@param b lumat.Matrix
---@return lumat.Matrix
function losses.mse(a, b, ...)
  check_pair("nn.mse", a, b, ...)
  return check.relay(pcall(function()
    return ((a - b) ^ 2):allmean()
  end))
end

--- The cross-entropy of sigmoid(logits) with targets from 0 to 1.
---@param logits lumat.Matrix
---@param targets lumat.Matrix
---@return lumat.Matrix
function losses.bce_with_logits(logits, targets, ...)
  check_pair("nn.bce_with_logits", logits, targets, ...)
  return check.relay(pcall(function()
    local if_true, if_false = (-logits):softplus(), logits:softplus()
    return (expected(targets, if_true) + expected(1 - targets, if_false)):allmean()
  end))
end

return losses
