local lumat = require "lumat"
local suite = require "spec.support.suite"

local NAN = 0 / 0

suite.on_each_placement("mul", function(opts)
  local a, b
  before_each(function()
    a = lumat.matrix({ { 1, 2 }, { 3, 4 } }, opts)
    b = lumat.matrix({ { 0, 1 }, { 1, 1 } }, opts)
  end)

  it("never reads out when beta is 0", function()
    suite.assert_matrix({ { 2, 3 }, { 4, 7 } }, lumat.full(2, 2, NAN, opts):mul(a, b, 1, 0))
    suite.assert_matrix(0, lumat.full(2, 2, NAN, opts):mul(a, b, 0, 0))
  end)

  it("adds beta times out", function()
    local parent = lumat.ones(2, 3, opts)
    parent:cols(2, 3):mul(a, b, 2, 10)
    suite.assert_matrix({ { 1, 14, 16 }, { 1, 18, 24 } }, parent)
  end)

  it("gives zeros, or beta times out, for an inner size of 0", function()
    local left, right = lumat.empty(2, 0, opts), lumat.empty(0, 3, opts)
    suite.assert_matrix({ { 0, 0, 0 }, { 0, 0, 0 } }, left * right)
    suite.assert_matrix(5, lumat.ones(2, 3, opts):mul(left, right, 1, 5))
  end)

  it("writes into one of its factors", function()
    suite.assert_matrix({ { 1, 2 }, { 3, 4 } }, a:mul(a, lumat.eye(2, opts)))
    suite.assert_matrix({ { 8, 12 }, { 18, 26 } }, a:mul(a, a, 1, 1))
  end)

  -- TF32 keeps 10 bits of each factor's mantissa.
  it("keeps every bit of a float", function()
    local fine = 1 + 2 ^ -20
    suite.assert_matrix(fine, lumat.full(128, 128, fine, opts) * lumat.eye(128, opts))
  end)
end)
