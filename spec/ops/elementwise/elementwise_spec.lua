-- Elementwise functions over the whole range of each dtype, and at its special values.
local lumat = require "lumat"
local Grid = require "spec.support.grid"
local Problem = require "spec.support.problem"
local cases = require "spec.support.cases"
local dtypes = require "spec.support.dtypes"
local layouts = require "spec.support.layouts"
local reference = require "spec.support.references.reference"
local suite = require "spec.support.suite"

local NAN, INF = 0 / 0, math.huge
local NEGATIVE_ZERO = -1 / INF
local WHOLE = { layouts.whole }

-- Both signs of numbers from every binade, the subnormal ones too, then a sweep of the range in
-- which exp goes from 0 to infinity, and a closer one around 0 and 1.
local function whole_range(format)
  math.randomseed(1)
  local values = { 0, INF, -INF, NAN, format.largest, -format.largest }
  local power = format.smallest
  while power <= format.largest do
    for _, mantissa in ipairs({ 1, 1 + math.random(), 1 + math.random(), 2 - format.epsilon }) do
      values[#values + 1] = power * mantissa
      values[#values + 1] = -power * mantissa
    end
    power = 2 * power
  end
  for _, reach in ipairs({ -1.02 * math.log(format.smallest), 20, 2 }) do
    for _ = 1, 10000 do
      values[#values + 1] = reach * (2 * math.random() - 1)
    end
  end
  return Grid.from_list(1, #values, values)
end

local function unit_in_last_place(x, format)
  local _, exponent = math.frexp(x)
  return x == 0 and format.smallest
    or math.max(math.ldexp(format.epsilon, exponent - 1), format.smallest)
end

local function error_in_ulps(got, exact, format)
  if got == format.round(exact) or (got ~= got and exact ~= exact) then
    return 0
  end
  return math.abs(got - exact) / unit_in_last_place(exact, format)
end

local function is_negative_zero(x)
  return 1 / x == -INF
end

suite.on_each_placement("elementwise functions", function(opts)
  local format = dtypes[opts.dtype]

  local exact = { exp = math.exp, log = math.log, sigmoid = reference.sigmoid, tanh = math.tanh }
  for name, formula in pairs(exact) do
    it(name .. " is within 4 ulp everywhere", function()
      local inputs = whole_range(format):round_to(opts.dtype)
      local results = Grid.of(lumat[name](inputs:to_matrix(opts)))
      for k, x in ipairs(inputs.values) do
        local got = results.values[k]
        local is_close = error_in_ulps(got, formula(x), format) <= 4
        if not is_close then
          error(("%s(%.17g) is %.17g, expected %.17g"):format(name, x, got, formula(x)))
        end
      end
    end)
  end

  if opts.dtype == "float" and opts.device ~= "cpu" then
    it("exp is within 1 ulp, which leaves room for sigmoid's own rounding", function()
      local inputs = whole_range(format):round_to(opts.dtype)
      for k, got in ipairs(Grid.of(inputs:to_matrix(opts):exp()).values) do
        assert(error_in_ulps(got, math.exp(inputs.values[k]), format) <= 1, inputs.values[k])
      end
    end)
  end

  it("exp, log, sigmoid and tanh are exact at infinities, NaN and zeros", function()
    local x = lumat.matrix({ -INF, INF, NAN, 0, NEGATIVE_ZERO }, opts)
    suite.assert_matrix({ { 0, INF, NAN, 1, 1 } }, x:exp())
    suite.assert_matrix({ { NAN, INF, NAN, -INF, -INF } }, x:log())
    suite.assert_matrix({ { 0, 1, NAN, 0.5, 0.5 } }, x:sigmoid())
    suite.assert_matrix({ { -1, 1, NAN, 0, 0 } }, x:tanh())
    assert.is_false(is_negative_zero(x:tanh():get(1, 4)))
    assert.is_true(is_negative_zero(x:tanh():get(1, 5)))
  end)

  for _, name in ipairs({ "gelu", "gelu_tanh", "sqrt", "abs", "relu", "clamp" }) do
    it(name .. " is right everywhere", function()
      Problem.new(cases.named(name), opts, { whole_range(format) }):check_new(WHOLE)
    end)
  end

  for _, p in ipairs({ 0, 1, 2, 3, -1, -2, -3, 0.5, -0.5, 1.75, 40, 1001 }) do
    it(("pow is right at extremes for p = %g"):format(p), function()
      local bases = { 0, 1, -1, 1.001, 0.75, -0.75, 2, -2, 10, 1e-10, -1e10, 1e30, INF, NAN }
      for _, extreme in ipairs({ format.smallest, format.smallest_normal, format.largest }) do
        bases[#bases + 1] = extreme
      end
      -- Like NumPy's, the power 0.5 is a square root, which differs from C's pow at -inf.
      bases[#bases + 1] = p ~= 0.5 and -INF or nil
      local case = setmetatable({ parameters = { p } }, { __index = cases.named("pow") })
      Problem.new(case, opts, { Grid.from_list(1, #bases, bases) }):check_new(WHOLE)
    end)
  end

  for name in ("maximum minimum eq ne lt le gt ge add mul_elem div_elem mul_grad"):gmatch("%S+") do
    it(name .. " is right for every pair of special values", function()
      local special = { -INF, -1, NEGATIVE_ZERO, 0, format.smallest, 1, INF, NAN }
      local a = Grid.new(#special, #special, function(i)
        return special[i]
      end)
      Problem.new(cases.named(name), opts, { a, a:transposed() }):check_new(WHOLE)
    end)
  end

  it("add never reads an input whose factor is 0", function()
    local x, poison = lumat.matrix({ 1, 2 }, opts), lumat.matrix({ NAN, INF }, opts)
    suite.assert_matrix({ { 3, 6 } }, lumat.add(x, poison, 3, 0))
    suite.assert_matrix({ { 3, 6 } }, lumat.add(poison, x, 0, 3))
    suite.assert_matrix({ { 0, 0 } }, lumat.add(poison, poison, 0, 0))
    suite.assert_matrix({ { 1, 2 } }, poison:add(poison, x, 0, 1))
  end)

  it("where does not let the other branch leak", function()
    local x = lumat.matrix({ -1, 4 }, opts)
    suite.assert_matrix({ { 0, 2 } }, lumat.where(lumat.gt(x, 0), x:sqrt(), 0))
  end)
end)
