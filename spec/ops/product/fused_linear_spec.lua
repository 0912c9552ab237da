-- The product that the models' blocks use, beside the same steps taken one by one.
local internal = require("lumat.native").internal
local lumat = require "lumat"
local suite = require "spec.support.suite"

local WEIGHTS = {
  float = function(w)
    return w
  end,
  half = function(w)
    return w:to { dtype = "half" }
  end,
  q8 = lumat.quantize,
  q4 = function(w)
    return lumat.quantize(w, "q4")
  end,
}

suite.on_each_device("fused_linear", function(device)
  local floats = { dtype = "float", device = device }

  before_each(function()
    lumat.seed(1)
  end)

  local function assert_same(expected, actual)
    assert.same({ expected:shape() }, { actual:shape() })
    local allowed = 1e-5 * (1 + expected:abs():max())
    assert.equal(
      expected:nrow() * expected:ncol(),
      lumat.le((actual - expected):abs(), allowed):sum()
    )
  end

  -- The CPU's larger shapes are cut into blocks for several threads, and have several depths.
  local shapes = { { 1, 40, 7 }, { 5, 33, 19 }, { 3, 0, 4 }, { 19, 64, 35 } }
  if device == "cpu" then
    shapes[#shapes + 1] = { 1, 512, 1030 }
    shapes[#shapes + 1] = { 10, 384, 390 }
    shapes[#shapes + 1] = { 203, 1100, 261 }
    shapes[#shapes + 1] = { 300, 70, 3 }
  end

  for format, stored in pairs(WEIGHTS) do
    it("takes each step once on every element, with weights in " .. format, function()
      for _, shape in ipairs(shapes) do
        local rows, depth, cols = unpack(shape)
        local x, bias = lumat.randn(rows, depth, floats), lumat.randn(1, cols, floats)
        local weight = stored(lumat.randn(cols, depth, floats) * 0.1)
        local factor = lumat.randn(rows, cols + 3, floats):cols(2, cols + 1)
        local addend = lumat.randn(rows, cols, floats)
        assert_same(
          lumat.mul_elem(lumat.linear(x, weight, bias):gelu(), factor) + addend,
          internal.fused_linear(x, weight, bias, "gelu", factor, addend)
        )
      end
    end)
  end

  it("has each activation, and each step alone", function()
    local x, weight = lumat.randn(3, 8, floats), lumat.randn(5, 8, floats)
    local y, other = lumat.linear(x, weight), lumat.randn(3, 5, floats)
    for _, name in ipairs { "gelu", "gelu_tanh", "relu", "silu", "tanh" } do
      assert_same(lumat[name](y), internal.fused_linear(x, weight, nil, name))
    end
    assert_same(lumat.mul_elem(y, other), internal.fused_linear(x, weight, nil, nil, other))
    assert_same(y + other, internal.fused_linear(x, weight, nil, nil, nil, other))
  end)

  it("refuses an addend of another shape", function()
    local x = lumat.ones(3, 8, floats)
    suite.assert_fails(function()
      internal.fused_linear(x, x, nil, nil, nil, x)
    end, "the addend", "3x3")
  end)
end)
