-- normalize with a window, against Kaldi's rule for the window and two passes over each.
local Grid = require "spec.support.grid"
local lumat = require "lumat"
local samplers = require "spec.support.samplers"
local suite = require "spec.support.suite"

local NAN = 0 / 0

-- The first and the last row of row t's window.
local function window_of(t, nrow, opts)
  local first, last = math.max(t - opts.window, 1), math.max(t, opts.min_window or 100)
  if opts.center then
    first = math.max(t - math.floor(opts.window / 2), 1)
    last = first + opts.window - 1
  end
  return math.max(first - math.max(last - nrow, 0), 1), math.min(last, nrow)
end

-- The result, and the gradient at x for the gradient `grad` at the result.
local function reference(x, grad, opts)
  local at_x = Grid.full(x.nrow, x.ncol, 0)
  local result = Grid.new(x.nrow, x.ncol, function(t, j)
    local first, last = window_of(t, x.nrow, opts)
    local count, offset, squares = last - first + 1, 0, 0
    local function centred(i)
      return x:at(i, j) - x:at(t, j) - offset
    end
    local sum = 0
    for i = first, last do
      sum = sum + centred(i)
    end
    offset = sum / count
    for i = first, last do
      squares = squares + centred(i) ^ 2
    end
    local divides = opts.mode ~= "mean" and squares ~= 0
    local gain = divides and math.sqrt((count - (opts.ddof or 1)) / squares) or 1
    for i = first, last do
      local k, through_gain =
        (i - 1) * x.ncol + j, divides and centred(t) * centred(i) / squares or 0
      local term = grad:at(t, j) * gain
      at_x.values[k] = at_x.values[k] + term * ((i == t and 1 or 0) - 1 / count - through_gain)
      at_x.scales[k] = (at_x.scales[k] or 0) + math.abs(term) * (i == t and 1 or 1 / count)
    end
    return centred(t) * gain,
      (divides and 1 or math.sqrt(squares / count)) + math.abs(centred(t) * gain)
  end)
  return result, at_x
end

suite.on_each_placement("normalize with a window", function(placement)
  local tolerance = placement.dtype == "float" and 1e-5 or 1e-12

  local function noise(nrow, ncol)
    return samplers.grid(samplers.signed, nrow, ncol):to_matrix(placement)
  end

  local function assert_right(x, opts)
    local grad = noise(x:shape())
    local _, gradients, y = lumat.grad(function()
      local y = x:normalize(opts)
      return lumat.mul_elem(y, grad):allsum(), y
    end, { x })
    local expected, expected_gradient = reference(Grid.of(x), Grid.of(grad), opts)
    assert.is_nil(expected:difference(Grid.of(y), tolerance))
    assert.is_nil(expected_gradient:difference(Grid.of(gradients[1]), tolerance))
  end

  before_each(function()
    math.randomseed(1)
  end)

  it("looks back, or to both sides", function()
    local x = lumat.matrix({ 1, 2, 6, 4, 11 }, placement):trans()
    local trailing = x:normalize { mode = "mean", window = 2, min_window = 2 }
    suite.assert_matrix({ { -0.5, 0.5, 3, 0, 4 } }, trailing:trans(), 1e-6)
    local centred = x:normalize { mode = "mean", window = 3, center = true }
    suite.assert_matrix({ { -2, -1, 2, -3, 4 } }, centred:trans(), 1e-6)
  end)

  for _, case in ipairs {
    { 1, 3, { window = 600 } },
    { 40, 2, { window = 9, min_window = 50 } },
    { 70, 19, { window = 4, center = true } },
    { 70, 1, { window = 1, center = true } },
    { 90, 2, { window = 1, min_window = 1, mode = "mean" } },
    { 90, 2, { window = 500, center = true, mode = "mean" } },
    { 150, 3, { window = 20, ddof = 0 } },
    { 400, 1, { window = 301, center = true } },
    { 400, 1, { window = 130, min_window = 17 } },
  } do
    local nrow, ncol, opts = unpack(case)
    it(
      ("has the right value and gradient at %dx%d, by %d"):format(nrow, ncol, opts.window),
      function()
        assert_right(noise(nrow, ncol + 1):cols(2), opts)
      end
    )
  end

  it("is as accurate with a mean of 10^6 times the spread, and after a step to there", function()
    local x = noise(200, 2)
    x:rows(61):copy(x:rows(61) + 1e6)
    assert_right(x, { window = 50, center = true })
  end)

  it("takes spreads whose squares are beyond float", function()
    for _, size in ipairs { 1e30, 1e-30 } do
      local x = lumat.matrix({ { -size }, { size } }, placement)
      suite.assert_matrix({ { -1 }, { 1 } }, x:normalize { window = 2, ddof = 0 }, 1e-6)
    end
  end)

  it("has the right gradient for such spreads, also beside others and equal values", function()
    local x = noise(40, 1)
    for stretch, size in ipairs { 1e-25, 1, 1e25, 0, 1e-25 } do
      local rows = x:rows(8 * stretch - 7, 8 * stretch)
      rows:copy(rows * size)
    end
    assert_right(x, { window = 5, center = true })
  end)

  it("gives exactly 0 for equal values, and NaN only where a window has one", function()
    local x = lumat.full(99, 1, math.log(1e-5), placement):set(1, 1, 1e20):set(50, 1, NAN)
    x:normalize(x, { window = 5, center = true })
    suite.assert_matrix(0, x:rows(4, 47))
    suite.assert_matrix(NAN, x:rows(48, 52))
    suite.assert_matrix(0, x:rows(53))
  end)

  it("refuses options that do not go together", function()
    local x = lumat.ones(3, 2, placement)
    for cause, opts in pairs {
      ["need a window"] = { center = true },
      ["window or stats"] = { window = 3, stats = x:colstats() },
      ['"mean" or "meanvar"'] = { window = 3, mode = "minmax" },
      ["window must be"] = { window = 0 },
      ["ddof must be"] = { window = 3, ddof = -1 },
    } do
      suite.assert_fails(function()
        x:normalize(opts)
      end, cause)
    end
  end)
end)
