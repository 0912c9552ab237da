local assert_close = require("lumat.testing").assert_close
local lumat = require "lumat"
local suite = require "spec.support.suite"

local INF, NAN = math.huge, 0 / 0

suite.on_each_placement("assert_close", function(opts)
  local function assert_differs(message, rows, ...)
    local arguments = { ... }
    suite.assert_fails(function()
      assert_close(lumat.matrix(rows, opts), unpack(arguments))
    end, "testing_spec.lua:", message)
  end

  it("compares with a matrix, a table or a number", function()
    local tenths = lumat.full(1, 2, 0.1, opts)
    for _, expected in ipairs { tenths:clone(), { 0.1, 0.1 }, { { 0.1, 0.1 } }, 0.1 } do
      assert_close(tenths, expected)
      assert_differs("element (1, 2) is 0.125, expected 0.1", { 0.1, 0.125 }, expected)
    end
    assert_differs("2 of 4 elements differ", { { 1, 1 }, { 2, 3 } }, 1)
    assert_differs("the matrix is 1x2, expected 2x1", { 1, 1 }, { { 1 }, { 1 } })
    assert_differs("must be a matrix, got nil", { 1 })
  end)

  it("adds the absolute and the relative tolerance", function()
    assert_close(lumat.matrix({ 11.5 }, opts), 8, { rtol = 0.25, atol = 1.5 })
    assert_differs("is 11.75", { 11.75 }, 8, { rtol = 0.25, atol = 1.5 })
  end)

  it("matches an infinity only with itself, and NaN only if told to expect it", function()
    assert_close(lumat.matrix({ -INF, NAN }, opts), { -INF, NAN }, { equal_nan = true })
    assert_differs("is 1, expected inf", { 1 }, INF)
    assert_differs("is -inf, expected inf", { -INF }, INF)
    assert_differs("is nan, expected nan", { NAN }, NAN)
    assert_differs("is nan, expected 1", { NAN }, 1, { equal_nan = true })
    assert_differs("is 1, expected nan", { 1 }, NAN, { equal_nan = true })
  end)
end)
