-- Doubles whose squares are beyond the range. Scaling by a power of two is exact, so moderate data
-- and the references give the expected values.
local Grid = require "spec.support.grid"
local cases = require "spec.support.cases"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local SIZES = { 2 ^ -1000, 1, 2 ^ -560, 0, 2 ^ -400, 2 ^ 400, 2 ^ 520, 2 ^ 1000 }

suite.on_each_device("extreme doubles", function(device)
  local opts = { dtype = "double", device = device }

  -- Moderate values, and a matrix of them with each row times its size.
  local function sample(length)
    math.randomseed(length)
    local grid = Grid.new(#SIZES, length, function()
      return 3 * math.random() - 1
    end)
    return grid, lumat.mul_elem(grid:to_matrix(opts), lumat.matrix(SIZES, opts):trans())
  end

  local function assert_scaled(expected, actual)
    for i, size in ipairs(SIZES) do
      suite.assert_near(
        expected.values[i] * size,
        actual:get(i, 1),
        1e-12 * size * expected.values[i]
      )
    end
  end

  it("have their own magnitude as the norm", function()
    for _, value in ipairs { 1e200, 1e-200, 1.7e308, 5e-324 } do
      suite.assert_near(value, lumat.matrix({ 0, -value }, opts):norm(), 2e-16 * value)
    end
  end)

  it("keep their norms and deviations along both axes", function()
    for _, length in ipairs { 3, 37, 1030, 8201 } do
      local grid, x = sample(length)
      for _, statistic in ipairs { "norm", "std" } do
        local expected = cases.named("row" .. statistic).expect(grid)
        assert_scaled(expected, lumat["row" .. statistic](x))
        assert_scaled(expected, lumat["col" .. statistic](x:trans()):trans())
        local out = lumat.empty(#SIZES, 2, opts):col(2)
        assert_scaled(expected, out["row" .. statistic](out, x))
      end
    end
  end)

  it("count beside moderate ones, wherever they lie", function()
    for _, place in ipairs { 1, 700, 9000 } do
      local x = lumat.full(1, 9000, 2 ^ 398, opts):set(1, place, 2 ^ 402)
      suite.assert_near(math.sqrt(8999 + 256), x:norm() / 2 ^ 398, 1e-13)
      x:fill(2 ^ -700):set(1, place, 1e200)
      suite.assert_near(1, x:trans():colnorm():item() / 1e200, 1e-15)
    end
  end)

  it("have a variance as far as a double holds it", function()
    local x = lumat.matrix({ { 1e154, -1e154, 1e154, -1e154 }, { 1e200, 0, 0, 0 } }, opts)
    suite.assert_matrix({ { 1e308 }, { math.huge } }, x:rowvar(0), 1e-15)
    suite.assert_matrix(0, lumat.full(2, 3, 1e300, opts):rowstd())
  end)

  it("pass through layer_norm and rms_norm", function()
    local grid, x = sample(600)
    local moderate, ones = grid:to_matrix(opts), lumat.ones(1, 600, opts)
    moderate:row(4):fill(0 / 0) -- as 0 / 0 is
    local expected = lumat.layer_norm(moderate, ones, ones, 0):totable()
    suite.assert_matrix(expected, lumat.layer_norm(x, ones, ones, 0), 1e-13)
    expected = lumat.rms_norm(moderate, ones, 0):totable()
    suite.assert_matrix(expected, lumat.rms_norm(x, ones, 0), 1e-13)
  end)

  it("become NaN in normalize, and not 0, if its statistics overflow", function()
    suite.assert_matrix(0 / 0, (lumat.matrix({ { 0 }, { 1e200 }, { -1e200 } }, opts):normalize()))
  end)
end)
