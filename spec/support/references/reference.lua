-- What the operations should compute, in plain Lua and doubles. Where a function returns a second
-- number, that is the scale against which the error of the first is measured.
local ffi = require "ffi"
local Grid = require "spec.support.grid"

ffi.cdef("double erf(double); double erfc(double); double log1p(double);")

local abs, exp = math.abs, math.exp
local NAN, INF = 0 / 0, math.huge
local reference = {}

-- a + b, and what rounding took from it.
local function two_sum(a, b)
  local sum = a + b
  if abs(sum) == INF then
    return sum, 0
  end
  local from_b = sum - a
  return sum, (a - (sum - from_b)) + (b - from_b)
end

local function mapped(list, f)
  local results = {}
  for k = 1, #list do
    results[k] = f(list[k])
  end
  return results
end

-- From a list to a number.

function reference.sum(list)
  local total, lost, magnitudes = 0, 0, 0
  for k = 1, #list do
    local sum, rounding = two_sum(total, list[k])
    total, lost, magnitudes = sum, lost + rounding, magnitudes + abs(list[k])
  end
  return total + lost, magnitudes
end

function reference.abssum(list)
  return reference.sum(mapped(list, abs))
end

function reference.mean(list)
  local sum, magnitudes = reference.sum(list)
  return sum / #list, magnitudes / #list
end

local function sum_of_squares(list)
  return (reference.sum(mapped(list, function(x)
    return x * x
  end)))
end

function reference.norm(list)
  return math.sqrt(sum_of_squares(list))
end

-- Centring twice removes what the rounding of a large mean leaves.
local function deviations(list)
  for _ = 1, 2 do
    local mean = reference.mean(list)
    list = mapped(list, function(x)
      return x - mean
    end)
  end
  return list
end

function reference.var(list, ddof)
  local degrees = #list - (ddof or 1)
  return degrees > 0 and sum_of_squares(deviations(list)) / degrees or NAN
end

function reference.std(list, ddof)
  return math.sqrt(reference.var(list, ddof))
end

local function position_of_extreme(list, sign)
  local best = 1
  for k = 1, #list do
    if list[k] ~= list[k] then
      return k
    elseif sign * list[k] > sign * list[best] then
      best = k
    end
  end
  return best
end

function reference.argmax(list)
  return position_of_extreme(list, 1)
end

function reference.argmin(list)
  return position_of_extreme(list, -1)
end

function reference.max(list)
  return list[reference.argmax(list)]
end

function reference.min(list)
  return list[reference.argmin(list)]
end

-- exp(x - max) for each x, their sum, and the maximum.
local function shifted_exponentials(list)
  local max = reference.max(list)
  local terms = mapped(list, function(x)
    local difference, rounding = two_sum(x, -max)
    return exp(difference) * (1 + rounding)
  end)
  return terms, (reference.sum(terms)), max
end

function reference.logsumexp(list)
  if #list == 0 then
    return -INF
  end
  local _, total, max = shifted_exponentials(list)
  return abs(max) == INF and max or max + math.log(total), 1 + abs(max)
end

-- From a list to a function that gives the result at each position, in order.

function reference.softmax(list)
  local terms, total = shifted_exponentials(list)
  return function(k)
    return terms[k] / total
  end
end

function reference.logsoftmax(list)
  local _, total, max = shifted_exponentials(list)
  return function(k)
    local value = list[k] - max - math.log(total)
    return value, 1 + abs(value)
  end
end

function reference.cumsum(list)
  local total, lost, magnitudes = 0, 0, 0
  return function(k)
    local sum, rounding = two_sum(total, list[k])
    total, lost, magnitudes = sum, lost + rounding, magnitudes + abs(list[k])
    return total + lost, magnitudes
  end
end

function reference.normalize(list, opts)
  opts = opts or {}
  local centred, spread = deviations(list), 1
  if opts.mode ~= "mean" and reference.min(list) ~= reference.max(list) then
    spread = opts.mode == "minmax" and reference.max(mapped(centred, abs))
      or reference.std(list, opts.ddof)
  end
  return function(k)
    return centred[k] / spread, 1 + abs(centred[k] / spread)
  end
end

-- From grids to a grid.

function reference.along_rows(a, transform, parameter)
  local result_at
  return Grid.new(a.nrow, a.ncol, function(i, j)
    if j == 1 then
      result_at = transform(a:row(i), parameter)
    end
    return result_at(j)
  end)
end

function reference.product(a, b, alpha)
  local terms = {}
  return Grid.new(a.nrow, b.ncol, function(i, j)
    for k = 1, a.ncol do
      terms[k] = (alpha or 1) * a:at(i, k) * b:at(k, j)
    end
    return reference.sum(terms)
  end)
end

local function is_less(x, y)
  return x < y or (x == x and y ~= y)
end

-- The first `count` values of each row in stable order, with NaN as largest, and their positions.
function reference.sorted_rows(a, count, descending)
  local order
  local positions = Grid.new(a.nrow, count, function(i, j)
    if j == 1 then
      local row = a:row(i)
      order = {}
      for k = 1, #row do
        order[k] = k
      end
      table.sort(order, function(p, q)
        local x, y = row[descending and q or p], row[descending and p or q]
        return is_less(x, y) or (not is_less(y, x) and p < q)
      end)
    end
    return order[j]
  end)
  local values = Grid.new(a.nrow, count, function(i, j)
    return a:at(i, positions:at(i, j))
  end)
  return values, positions:as("int")
end

-- From a number to a number.

function reference.sigmoid(x)
  return x < 0 and exp(x) / (1 + exp(x)) or 1 / (1 + exp(-x))
end

-- In the negative tail, the rounding of an exponent is magnified by the exponent's size.
function reference.erf(x)
  return ffi.C.erf(x)
end

function reference.gelu(x)
  local y = x == -INF and 0 or 0.5 * x * ffi.C.erfc(-x / math.sqrt(2))
  return y, abs(y) * (1 + math.min(math.max(x, -40), 0) ^ 2)
end

function reference.gelu_tanh(x)
  local exponent = 2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x ^ 3)
  local y = x == -INF and 0 or x * reference.sigmoid(exponent)
  return y, abs(y) * (1 - math.min(math.max(exponent, -800), 0))
end

function reference.softplus(x)
  return math.max(x, 0) + ffi.C.log1p(math.exp(-abs(x)))
end

-- These derivatives pass through 0, so their errors are measured against grad.
function reference.gelu_grad(grad, x)
  local density = math.exp(-x * x / 2) / math.sqrt(2 * math.pi)
  local bump = abs(x) == INF and 0 or x * density
  return grad * (ffi.C.erfc(-x / math.sqrt(2)) / 2 + bump), abs(grad)
end

function reference.silu_grad(grad, x)
  return grad * reference.sigmoid(x) * (1 + x * reference.sigmoid(-x)), abs(grad)
end

function reference.gelu_tanh_grad(grad, x)
  local k = math.sqrt(2 / math.pi)
  local u = k * (x + 0.044715 * x ^ 3)
  local bump = abs(x) > 100 and 0 or x * k * (1 + 3 * 0.044715 * x * x) / math.cosh(u) ^ 2
  return grad * (1 + math.tanh(u) + bump) / 2, abs(grad)
end

function reference.pow(x, p)
  local y = x ^ p
  return y, y ~= 0 and abs(y) * (1 + abs(math.log(abs(y)))) or 0
end

return reference
