-- Elementwise operations and operators. A new one takes one row here: its name, a sampler for each
-- input, and its formula, which takes the elements and then the parameters.
local Grid = require "spec.support.grid"
local reference = require "spec.support.references.reference"
local samplers = require "spec.support.samplers"
local shapes = require "spec.support.shapes"
local tolerances = require "spec.support.tolerances"

local abs = math.abs
local signed, positive = samplers.signed, samplers.positive
local fraction, few = samplers.fraction, samplers.few_values

local function flag(condition)
  return condition and 1 or 0
end

local function weighted_sum(a, b, alpha, beta)
  return alpha * a + beta * b, abs(alpha * a) + abs(beta * b)
end

-- Lua's own arithmetic, which serves for numbers and matrices alike.
-- stylua: ignore
local arithmetic = {
  plus = function(a, b) return a + b end,
  minus = function(a, b) return a - b end,
  times = function(a, b) return a * b end,
  over = function(a, b) return a / b end,
  negated = function(a) return -a end,
  squared = function(a) return a ^ 2 end,
  tripled = function(a) return 3 * a end,
}

-- stylua: ignore
local rows = {
  { "exp", { signed }, math.exp, ulps = 4 },
  { "log", { positive }, math.log, ulps = 4 },
  { "sqrt", { positive }, math.sqrt },
  { "abs", { signed }, abs, shapes = shapes.elementwise },
  { "sigmoid", { signed }, reference.sigmoid, ulps = 4 },
  { "tanh", { signed }, math.tanh, ulps = 4 },
  { "relu", { signed }, function(a) return a < 0 and 0 or a end },
  { "gelu", { signed }, reference.gelu, ulps = 8 },
  { "gelu_tanh", { signed }, reference.gelu_tanh, ulps = 8 },
  { "softplus", { signed }, reference.softplus, ulps = 8 },
  { "silu", { signed }, function(a) return a * reference.sigmoid(a) end, ulps = 8 },
  { "sin", { signed }, math.sin, ulps = 4 },
  { "cos", { signed }, math.cos, ulps = 4 },
  { "erf", { signed }, reference.erf, ulps = 4 },
  { "floor", { signed }, math.floor },
  { "pow", { positive }, reference.pow, ulps = 4, parameters = { 1.75 } },
  { "clamp", { signed }, function(a, lo, hi) return a < lo and lo or a > hi and hi or a end,
    parameters = { -0.5, 1.25 } },

  { "add", { signed, signed }, arithmetic.plus, shapes = shapes.elementwise },
  { "add", { signed, signed }, weighted_sum, ulps = 2, parameters = { 0.75, -3 },
    variant = "weighted" },
  { "mul_elem", { signed, signed }, arithmetic.times },
  { "div_elem", { signed, positive }, arithmetic.over },
  { "maximum", { signed, signed }, function(a, b) return reference.max({ a, b }) end },
  { "minimum", { signed, signed }, function(a, b) return reference.min({ a, b }) end },
  { "where", { few, signed, signed }, function(cond, a, b) return cond ~= 0 and a or b end },
  { "eq", { few, few }, function(a, b) return flag(a == b) end },
  { "ne", { few, few }, function(a, b) return flag(a ~= b) end },
  { "lt", { few, few }, function(a, b) return flag(a < b) end },
  { "le", { few, few }, function(a, b) return flag(a <= b) end },
  { "gt", { few, few }, function(a, b) return flag(a > b) end },
  { "ge", { few, few }, function(a, b) return flag(a >= b) end },

  { "mul_grad", { signed, signed }, function(e, x) return e ~= 0 and x ~= 0 and e * x or 0 end },
  { "sigmoid_grad", { signed, fraction }, function(e, y) return e * y * (1 - y) end, ulps = 4 },
  { "tanh_grad", { signed, fraction }, function(e, y) return e * (1 - y) * (1 + y) end, ulps = 4 },
  { "relu_grad", { signed, few }, function(e, y) return y <= 0 and 0 or e end },
  { "gelu_grad", { signed, signed }, reference.gelu_grad, ulps = 8 },
  { "gelu_tanh_grad", { signed, signed }, reference.gelu_tanh_grad, ulps = 32 },
  { "silu_grad", { signed, signed }, reference.silu_grad, ulps = 16 },
  { "log_grad", { signed, positive }, arithmetic.over },

  { "a + b", { signed, signed }, arithmetic.plus, is_operator = true },
  { "a - b", { signed, signed }, arithmetic.minus, is_operator = true },
  { "a / b", { signed, positive }, arithmetic.over, is_operator = true },
  { "-a", { signed }, arithmetic.negated, is_operator = true },
  { "a ^ 2", { signed }, arithmetic.squared, ulps = 1, is_operator = true },
  { "3 * a", { signed }, arithmetic.tripled, is_operator = true },
}

local function elementwise(formula, input_count)
  return function(...)
    local arguments, nrow, ncol = { ... }, 1, 1
    local elements = { ... }
    for k = 1, input_count do
      nrow = nrow == 1 and arguments[k].nrow or nrow
      ncol = ncol == 1 and arguments[k].ncol or ncol
    end
    return Grid.new(nrow, ncol, function(i, j)
      for k = 1, input_count do
        elements[k] = arguments[k]:broadcast_at(i, j)
      end
      return formula(unpack(elements))
    end)
  end
end

local cases = {}
for k, row in ipairs(rows) do
  local name, inputs, formula = unpack(row)
  cases[k] = {
    name = name,
    variant = row.variant,
    inputs = inputs,
    parameters = row.parameters,
    expect = elementwise(formula, #inputs),
    tolerance = row.ulps and tolerances.ulps(row.ulps),
    shapes = row.shapes or {},
    call = row.is_operator and formula or nil,
  }
end
return cases
