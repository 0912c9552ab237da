package.path = "examples/?.lua;" .. package.path
local lumat = require "lumat"
local masking = require "shares.masking"
local suite = require "spec.support.suite"

local TOLERANCES = { float = 1e-4, double = 1e-11 }
local NAN, INF = 0 / 0, math.huge

suite.on_each_placement("shares", function(opts)
  local function split(rows, count)
    return masking.split(lumat.matrix(rows, opts), count or 3)
  end

  local function assert_shares(expected, shares, count)
    assert.equal(count or 3, #shares)
    suite.assert_matrix(expected, masking.combine(shares), TOLERANCES[opts.dtype])
  end

  before_each(function()
    lumat.seed(1)
  end)

  it("sum to the value", function()
    for _, count in ipairs { 1, 2, 7 } do
      assert_shares({ { 1, -2 }, { 0.1, 9 } }, split({ { 1, -2 }, { 0.1, 9 } }, count), count)
    end
  end)

  it("are added without losing small ones", function()
    local shares = {}
    for k, value in ipairs { 1, 1e30, 2, -1e30 } do
      shares[k] = lumat.full(1, 1, value, opts)
    end
    assert.equal(3, masking.combine(shares):item())
  end)

  it("pass through a linear layer, which adds its bias once", function()
    local x, weight = split { { 1, 2, 3 }, { 4, 5, 6 } }, lumat.matrix({ 1, 0, -2 }, opts)
    assert_shares({ { -5 }, { -8 } }, masking.linear(x, weight))
    assert_shares({ { 5 }, { 2 } }, masking.linear(x, weight, lumat.full(1, 1, 10, opts)))
    local of_input, of_weight, of_bias = masking.linear_grad(split { { 2 }, { -1 } }, x, weight)
    assert_shares({ { 2, 0, -4 }, { -1, 0, 2 } }, of_input)
    assert_shares({ { -2, -1, 0 } }, of_weight)
    assert_shares({ { 1 } }, of_bias)
  end)

  -- A GPU compiles each kernel for each dtype, so there float stands for both.
  if opts.device ~= "cpu" and opts.dtype == "double" then
    return
  end

  it("pass through the logarithm and its gradient", function()
    local x = split { 0.1, 0.5, 2 }
    assert_shares({ { math.log(0.101), math.log(0.501), math.log(2.001) } }, masking.log(x))
    assert_shares({ { 1 / 0.101, -2 / 0.501, 3 / 2.001 } }, masking.log_grad(split { 1, -2, 3 }, x))
  end)

  it("pass through any kernel and its gradient", function()
    local scaled_square = lumat.kernel(function(x, scale)
      return scale * x * x
    end)
    local x = split { 1, -2, 3 }
    assert_shares({ { 2, 8, 18 } }, masking.apply(scaled_square, x, 2))
    assert_shares({ { 4, -16, -12 } }, masking.apply_grad(scaled_square, split { 1, 2, -1 }, x, 2))
  end)
end)

suite.on_cpu("splitting into shares", function()
  local DOUBLE = { dtype = "double", device = "cpu" }

  before_each(function()
    lumat.seed(1)
  end)

  it("makes independent masks with the mean and deviation of the value", function()
    local x = lumat.rand(200, 200, DOUBLE) * math.sqrt(12) * 3 -- each bound is 9 standard errors
    local shares = masking.split(x, 3)
    local function covariance(a, b)
      return lumat.mul_elem(a - a:mean(), b - b:mean()):mean()
    end
    for k = 1, 2 do
      suite.assert_near(x:mean(), shares[k]:mean(), 0.15)
      suite.assert_near(9, covariance(shares[k], shares[k]), 0.6)
      suite.assert_near(0, covariance(shares[k], x), 0.5)
    end
    suite.assert_near(0, covariance(shares[1], shares[2]), 0.5)
  end)

  it("makes masks that no seed gives again", function()
    local x = lumat.matrix({ 1, 2 }, DOUBLE)
    local first = masking.split(x, 2)[1]
    lumat.seed(1)
    assert.equal(0, lumat.eq(first, masking.split(x, 2)[1]):sum())
    assert.equal(0, lumat.random_state().draws)
  end)

  it("masks a constant matrix and a single element", function()
    for _, x in ipairs {
      lumat.full(3, 4, -7, DOUBLE),
      lumat.ones(1, 1, DOUBLE),
      lumat.zeros(2, 2, DOUBLE),
    } do
      local shares = masking.split(x, 3)
      suite.assert_matrix(x:totable(), masking.combine(shares), 1e-14)
      assert.equal(0, lumat.eq(shares[1], x):sum())
    end
  end)

  it("takes an empty matrix and a view", function()
    assert.same({ 0, 4 }, { masking.combine(masking.split(lumat.zeros(0, 4, DOUBLE), 3)):shape() })
    local view = lumat.matrix({ { 1, 2, 3 }, { 4, 5, 6 } }, DOUBLE):cols(2, 3)
    suite.assert_matrix({ { 2, 3 }, { 5, 6 } }, masking.combine(masking.split(view, 3)), 1e-14)
  end)

  it("keeps NaN and infinities to their own elements", function()
    local rows = { { 1, NAN, 3, INF, -INF } }
    suite.assert_matrix(rows, masking.combine(masking.split(lumat.matrix(rows, DOUBLE), 3)), 1e-14)
  end)

  it("gives a copy as the only share", function()
    local x = lumat.ones(1, 2, DOUBLE)
    masking.split(x, 1)[1]:fill(5)
    suite.assert_matrix(1, x)
  end)

  it("refuses what is not a value, a count or shares", function()
    local x = lumat.ones(2, 2, DOUBLE)
    local function assert_refused(message, call, ...)
      local arguments = { ... }
      suite.assert_fails(function()
        call(unpack(arguments))
      end, message)
    end
    assert_refused("only a float or double matrix", masking.split, x:to { dtype = "int" }, 2)
    assert_refused("a whole number from 1, got 0", masking.split, x, 0)
    assert_refused("a whole number from 1, got 2.5", masking.split, x, 2.5)
    assert_refused("a list of one or more matrices", masking.combine, {})
    assert_refused("a list of one or more matrices", masking.linear, x, x)
    assert_refused("share 2 must be a matrix, got a number", masking.combine, { x, 1 })
    assert_refused("share 2 is 1x2 and share 1 is 2x2", masking.combine, { x, x:row(1) })
  end)
end)

suite.on_cpu("examples/shares.lua", function()
  for dtype, tolerance in pairs(TOLERANCES) do
    it("matches the plain network in " .. dtype, function()
      local output, status = suite.luajit("examples/shares.lua --device cpu --dtype " .. dtype)
      assert(status == 0, output)
      local difference = tonumber(output:match("largest difference: (%S+),"))
      assert(difference > 0 and difference <= tolerance, output)
      suite.assert_contains(output, "no cryptographic guarantee and no enclave")
    end)
  end

  it("has --help", function()
    local output, status = suite.luajit("examples/shares.lua --help")
    assert.equal(0, status)
    suite.assert_contains(output, "--shares", "(default: auto)", "no cryptographic guarantee")
  end)
end)
