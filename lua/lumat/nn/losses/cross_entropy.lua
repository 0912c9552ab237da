--- nn.cross_entropy, with PyTorch's formulas for ignored labels, class weights and label smoothing.
local check = require "lumat.check"
local losses = require "lumat.nn.losses.elementwise"
local lumat = require "lumat"
local placement = require "lumat.placement"

local CALL = "nn.cross_entropy"

local WHOLE = check.kind("a whole number", function(value)
  return type(value) == "number" and value % 1 == 0
end)
local WEIGHTS = check.kind("a list or a matrix", function(value)
  return type(value) == "table" or check.is_live_matrix(value)
end)
local OPTIONS =
  { ignore = { WHOLE }, weight = { WEIGHTS }, label_smoothing = { check.FRACTION, 0 } }

local CPU_DOUBLES = { dtype = "double", device = "cpu" }

--- A list, a row or a column as a row.
---@param name string
---@param values lumat.Indices
---@param count integer
---@param noun string what there are so many of
---@return lumat.Matrix
local function row_of(name, values, count, noun)
  local matrix = type(values) == "table" and lumat.matrix(values, CPU_DOUBLES)
    or check.argument(CALL, name, values, WEIGHTS) --[[@as lumat.Matrix]]
  if matrix:nrow() * matrix:ncol() ~= count or math.min(matrix:shape()) > 1 then
    local format = "%s must have one value for each of the %d %s, got %s"
    check.fail(CALL, format, name, count, noun, check.shape(matrix))
  end
  return matrix:ncol() == count and matrix or matrix:trans()
end

---@param logits lumat.Matrix
---@param probabilities lumat.Matrix
---@param weights? lumat.Matrix a row
---@param opts nn.CrossEntropyOptions
---@return lumat.Matrix
local function from_probabilities(logits, probabilities, weights, opts)
  losses.check_pair(CALL, logits, probabilities)
  if opts.ignore then
    check.fail(CALL, "ignore needs labels that are class numbers, not probabilities")
  end
  local smoothing = opts.label_smoothing
  if smoothing > 0 then
    probabilities = (1 - smoothing) * probabilities + smoothing / logits:ncol()
  end
  if weights then
    probabilities = lumat.mul_elem(probabilities, weights)
  end
  return losses.expected(probabilities, 0 - logits:logsoftmax()):rowsum():allmean()
end

--- Puts class 1 in place of each ignored label. Also returns a column that is 0 at those, else 1.
---@param logits lumat.Matrix
---@param labels lumat.Indices
---@param ignored integer
---@return lumat.Matrix labels, lumat.Matrix is_counted
local function without_ignored(logits, labels, ignored)
  local row = row_of("labels", labels, logits:nrow(), "rows"):to { dtype = "double" }
  local is_counted = lumat.ne(row, ignored)
  return lumat.where(is_counted, row, 1), is_counted:trans():to(placement(logits))
end

---@param logits lumat.Matrix
---@param labels lumat.Indices
---@param weights? lumat.Matrix a row
---@param opts nn.CrossEntropyOptions
---@return lumat.Matrix
local function from_labels(logits, labels, weights, opts)
  local is_counted
  if opts.ignore then
    labels, is_counted = without_ignored(logits, labels, opts.ignore)
  end
  local costs, row_weights = lumat.cross_entropy(logits, labels), nil
  if weights then
    row_weights = weights:trans():take_rows(labels)
    costs = lumat.mul_elem(row_weights, lumat.where(row_weights, costs, 0))
  end
  if opts.label_smoothing > 0 then
    local of_classes = -logits:logsoftmax()
    local uniform = (weights and losses.expected(weights, of_classes) or of_classes):rowmean()
    costs = lumat.add(costs, uniform, 1 - opts.label_smoothing, opts.label_smoothing)
  end
  if is_counted then
    costs = lumat.where(is_counted, costs, 0)
    row_weights = lumat.where(is_counted, row_weights or 1, 0)
  end
  if not row_weights then
    return costs:allmean()
  end
  -- A batch in which nothing counts costs 0, where PyTorch has NaN.
  local total = row_weights:allsum()
  return costs:allsum() / lumat.where(total, total, 1)
end

---@param logits lumat.Matrix
---@param labels lumat.Indices
---@param opts nn.CrossEntropyOptions
---@return lumat.Matrix
local function mean_loss(logits, labels, opts)
  for k, weight in ipairs(type(opts.weight) == "table" and opts.weight or {}) do
    check.argument(CALL, "weight " .. k, weight, check.NOT_NEGATIVE)
  end
  local weights = opts.weight
    and row_of("weight", opts.weight, logits:ncol(), "classes"):to(placement(logits))
  local from = losses.are_probabilities(logits, labels) and from_probabilities or from_labels
  return from(logits, labels --[[@as lumat.Matrix]], weights, opts)
end

---@param logits lumat.Matrix m×n
---@param labels lumat.Indices m class numbers from 1, or an m×n matrix of probabilities
---@param ... nn.CrossEntropyOptions?
---@return lumat.Matrix
return function(logits, labels, ...)
  check.argument(CALL, "logits", logits, check.REAL_MATRIX)
  return check.relay(pcall(mean_loss, logits, labels, check.options(CALL, OPTIONS, ...)))
end
