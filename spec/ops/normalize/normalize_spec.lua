-- normalize, and the statistics that it makes and takes.
local lumat = require "lumat"
local Grid = require "spec.support.grid"
local samplers = require "spec.support.samplers"
local suite = require "spec.support.suite"

local NAN = 0 / 0
local MODES = { "mean", "meanvar", "minmax" }

local function random_data(nrow, ncol, opts)
  math.randomseed(nrow)
  return samplers.grid(samplers.signed, nrow, ncol):to_matrix(opts)
end

suite.on_each_placement("normalize", function(opts)
  it("turns a constant column into exactly 0", function()
    for _, mode in ipairs(MODES) do
      for _, nrow in ipairs({ 1, 8, 9001 }) do
        local constant = lumat.full(nrow, 3, math.log(1e-5), opts)
        suite.assert_matrix(0, (constant:normalize({ mode = mode })))
      end
    end
  end)

  it("keeps minmax within -1 and 1", function()
    local y = random_data(7, 2000, opts):normalize({ mode = "minmax" })
    suite.assert_near(0, y:abs():max(), 1)
    suite.assert_matrix(1, y:abs():colmax(), 1e-6)
  end)

  it("applies given statistics in every mode, and only centres what was constant", function()
    local _, stats = lumat.matrix({ { 0, 5 }, { 0, 5 }, { 0, 5 }, { 4, 5 } }, opts):normalize()
    local test = lumat.matrix({ 7, 8 }, opts)
    for mode, expected in pairs({ mean = 6, meanvar = 3, minmax = 2 }) do
      local y, returned = test:normalize({ mode = mode, stats = stats })
      suite.assert_matrix({ { expected, 3 } }, y, 1e-6)
      assert.is_true(rawequal(stats, returned))
    end
    assert.are.equal(4, stats:count())
  end)

  it("returns the statistics from the out form too", function()
    local x = lumat.matrix({ { 1 }, { 3 } }, opts)
    local _, stats = x:normalize(x)
    suite.assert_matrix({ { 2 } }, stats:mean())
  end)

  it("takes statistics of another dtype from the CPU", function()
    local stats = lumat.matrix({ { 1 }, { 3 } }, { dtype = "double", device = "cpu" }):colstats()
    local y = lumat.matrix({ 5 }, opts):normalize({ mode = "mean", stats = stats })
    suite.assert_matrix({ { 3 } }, y)
  end)
end)

suite.on_each_placement("statistics", function(opts)
  local data
  setup(function()
    data = random_data(700, 67, opts) + 1000
  end)

  local function assert_describes_data(stats)
    local whole = data:colstats()
    assert.are.equal(data:nrow(), stats:count())
    for name, tolerance in pairs({ mean = 1e-7, var = 1e-5, min = 0, max = 0 }) do
      local expected, actual = Grid.of(whole[name](whole)), Grid.of(stats[name](stats))
      assert.is_nil(expected:difference(actual, tolerance))
    end
  end

  it("describe each column in double", function()
    local stats = lumat.matrix({ { 1, -4 }, { 3, 4 } }, opts):colstats()
    suite.assert_matrix({ { 2, 0 } }, stats:mean())
    suite.assert_matrix({ { 2, 32 } }, stats:var())
    suite.assert_matrix({ { 1, 16 } }, stats:var(0))
    suite.assert_matrix({ { 1, -4 } }, stats:min())
    suite.assert_matrix({ { 3, 4 } }, stats:max())
    assert.are.equal("double", stats:mean():dtype())
  end)

  it("grow by update", function()
    local stats = lumat.stats(67)
    for _, range in ipairs({ { 1, 1 }, { 2, 1 }, { 2, 600 }, { 601, 700 } }) do
      stats:update(data:rows(unpack(range)))
    end
    assert_describes_data(stats)
  end)

  it("grow by merge, which leaves the other unchanged", function()
    local other = data:rows(101, 700):colstats()
    assert_describes_data(data:rows(1, 100):colstats():merge(other))
    assert.are.equal(600, other:count())
  end)

  it("merge with empty ones from either side", function()
    assert_describes_data(lumat.stats(67):merge(data:colstats()))
    assert_describes_data(data:colstats():merge(lumat.stats(67)))
  end)

  it("merge with themselves", function()
    local stats = lumat.matrix({ { 1 }, { 3 } }, opts):colstats()
    stats:merge(stats)
    assert.are.equal(4, stats:count())
    suite.assert_matrix({ { 1 } }, stats:var(0))
  end)

  it("have a mean of NaN and no extremes while empty", function()
    local stats = lumat.empty(0, 2, opts):colstats()
    assert.are.equal(0, stats:count())
    suite.assert_matrix({ { NAN, NAN } }, stats:mean())
    suite.assert_matrix({ { NAN, NAN } }, stats:var())
    suite.assert_fails(function()
      stats:max()
    end, "statistics are empty")
  end)

  it("refuse another number of columns, and stay as they were", function()
    local stats = data:colstats()
    suite.assert_fails(function()
      stats:update(lumat.ones(2, 3, opts))
    end, "lumat.update", "67 columns", "2x3")
    suite.assert_fails(function()
      stats:merge(lumat.stats(3))
    end, "lumat.merge", "67 and 3")
    assert_describes_data(stats)
  end)
end)
