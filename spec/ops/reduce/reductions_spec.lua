-- What sums, variances and extremes promise on hard inputs.
local lumat = require "lumat"
local Grid = require "spec.support.grid"
local Problem = require "spec.support.problem"
local cases = require "spec.support.cases"
local dtypes = require "spec.support.dtypes"
local layouts = require "spec.support.layouts"
local suite = require "spec.support.suite"
local tolerances = require "spec.support.tolerances"

local NAN, INF = 0 / 0, math.huge

-- Lengths that fall to a lane, a warp, a block, and several blocks or threads.
local LENGTHS = { 3, 37, 1030, 8201 }

suite.on_each_placement("reductions", function(opts)
  local format = dtypes[opts.dtype]

  local function check(name, grid)
    Problem.new(cases.named(name), opts, { grid }):check_new({ layouts.whole })
  end

  local function check_both_axes(statistics, grid)
    for statistic in statistics:gmatch("%S+") do
      check("row" .. statistic, grid)
      check("col" .. statistic, grid:transposed())
    end
  end

  -- Rows with `value` at the start, in the middle, at the end, twice, and nowhere.
  local function planted(value, length)
    local middle = math.ceil(length / 2)
    local places = { { 1 }, { middle }, { length }, { middle, length }, {} }
    return Grid.new(#places, length, function(i, j)
      return (j == places[i][1] or j == places[i][2]) and value or j % 7
    end)
  end

  it("sum long runs of one value, whose roundings all lean one way", function()
    local tenth, count = format.round(0.1), 1000003
    local allowed = tolerances.sum[opts.dtype]
    local wide, tall = lumat.full(2, count, tenth, opts), lumat.full(count, 2, tenth, opts)
    suite.assert_matrix(count * tenth, wide:rowsum(), allowed)
    suite.assert_matrix(count * tenth, tall:colsum(), allowed)
    suite.assert_matrix(count * tenth, wide:rowcumsum():col(count), allowed)
    suite.assert_matrix(2 * count * tenth, tall:allsum(), allowed)
    suite.assert_near(tenth, tall:mean(), allowed * tenth)
  end)

  it("keep small terms that follow a large one", function()
    for _, length in ipairs(LENGTHS) do
      local grid = Grid.new(2, length, function(_, j)
        return j == 1 and 1 or 0.49 * format.epsilon
      end)
      check_both_axes("sum mean", grid)
      check("rowcumsum", grid)
    end
  end)

  it("sum values close to the largest", function()
    check_both_axes("sum mean", Grid.full(2, 100, format.largest / 101))
  end)

  it("keep the variance when the mean is a million times the spread", function()
    math.randomseed(1)
    for _, length in ipairs(LENGTHS) do
      local grid = Grid.new(3, length, function()
        return 1e6 + 3.5 * (math.random() - 0.5)
      end)
      check_both_axes("var std", grid)
      check("normalize", grid:transposed())
    end
  end)

  -- Only a float's variance has a promised accuracy; a double's loses some digits here.
  if opts.dtype == "float" then
    it("keep the variance when the first value is an outlier", function()
      math.randomseed(1)
      local grid = Grid.new(2, 50000, function(_, j)
        return j == 1 and 1e4 or math.random()
      end)
      check_both_axes("var", grid)
    end)

    it("keep norms and deviations whose squares are beyond the range of floats", function()
      math.randomseed(1)
      for _, length in ipairs(LENGTHS) do
        local sizes = { 1e-36, 1e-22, 1e20, 1e36 }
        local grid = Grid.new(#sizes, length, function(i, j)
          return sizes[i] * (j % 5 == 0 and 0 or 3 * math.random() - 1)
        end)
        check_both_axes("norm std", grid)
        check("normalize", grid:transposed())
      end
      local extremes = { { format.largest, -format.largest, 0, 0, 0 } }
      check_both_axes("std", Grid.from_rows(extremes))
    end)

    it("keep norms and deviations of values that rise or fall through the whole range", function()
      for _, length in ipairs(LENGTHS) do
        local grid = Grid.new(2, length, function(i, j)
          return (-1) ^ i * 10 ^ ((-1) ^ i * (70 * j / length - 35))
        end)
        check_both_axes("norm std", grid)
      end
    end)

    it("keep the norm and the variance of long runs, whose roundings all lean one way", function()
      local tenth, half = format.round(0.1), 200000
      local pair = lumat.matrix({ tenth, -tenth }, opts)
      local column = lumat.empty(half, 2, opts):add(lumat.zeros(half, 1, opts), pair)
      local row = column:reshape(1, 2 * half)
      local columns = lumat.concat_rows({ column, -column })
      for _, norm in ipairs({ row:rownorm(), columns:colnorm() }) do
        suite.assert_matrix(tenth * math.sqrt(2 * half), norm, tolerances.sum.float)
      end
      for _, variance in ipairs({ row:rowvar(0), columns:colvar(0) }) do
        suite.assert_matrix(1, variance / tenth ^ 2, tolerances.variance.float)
      end
    end)

    it("normalize precisely around an outlier at any position", function()
      math.randomseed(1)
      local places = { 1, 2, 9, 4000, 8201 }
      local grid = Grid.new(8201, #places, function(i, j)
        return i == places[j] and 1e7 or 1e4 + math.random()
      end)
      check("normalize", grid)
      check_both_axes("var", grid:transposed())
    end)
  end

  it("let NaN through from any position, and point to the first", function()
    for _, length in ipairs(LENGTHS) do
      local grid = planted(NAN, length)
      check_both_axes("sum mean norm var std max min argmax argmin", grid)
      for name in ("logsumexp rowcumsum allsum sum abssum mean norm max min"):gmatch("%S+") do
        check(name, grid)
      end
      check("normalize", grid:transposed())
    end
  end)

  it("let infinities through from any position", function()
    for _, length in ipairs(LENGTHS) do
      for _, infinity in ipairs({ INF, -INF }) do
        local grid = planted(infinity, length)
        check_both_axes("sum norm max min argmax argmin", grid)
        check("rowcumsum", grid)
        check("logsumexp", grid)
      end
    end
  end)

  it("point to the first element when all are equal, or all infinite", function()
    for _, length in ipairs(LENGTHS) do
      for _, value in ipairs({ -INF, INF, 0 }) do
        check_both_axes("argmax argmin max min", Grid.full(2, length, value))
      end
    end
  end)

  it("point to a NaN before a larger value", function()
    local row = lumat.matrix({ 3, NAN, 1, 5 }, opts)
    suite.assert_matrix({ { NAN } }, row:rowmax())
    assert.are.equal(2, row:rowargmax():item())
  end)

  it("point to the first of equal values", function()
    assert.are.equal(3, lumat.matrix({ 0, 0, 1, 1, 1, 1, 1, 1, 1 }, opts):rowargmax():item())
  end)

  it("give constant columns no deviation", function()
    local tall = lumat.empty(1000000, 2, opts)
    tall:add(lumat.zeros(1000000, 1, opts), lumat.matrix({ 100, -100 }, opts))
    suite.assert_matrix({ { 0, 0 } }, tall:colstd())
  end)
end)

suite.on_each_device("reductions of large float matrices #large", function(device)
  local opts = { dtype = "float", device = device }

  it("count past 2^24", function()
    suite.assert_matrix({ { 2e7, 2e7 } }, lumat.ones(2e7, 2, opts):colsum())
  end)

  -- From 1024 rows, a GPU no longer splits a long row over several blocks.
  it("are right on both sides of 1024 long rows", function()
    local ncol = 8193
    local numbers = lumat.arange(1, 1024, opts):reshape(1024, 1)
    local matrix = lumat.empty(1024, ncol, opts):add(numbers, lumat.zeros(1, ncol, opts))
    for nrow = 1023, 1024 do
      local rows, sums = matrix:rows(1, nrow), {}
      for i = 1, nrow do
        sums[i] = { i * ncol }
      end
      suite.assert_matrix(sums, rows:rowsum())
      suite.assert_matrix(sums, rows:rowcumsum():col(ncol))
    end
  end)

  if os.getenv("LUMAT_TEST_HUGE") ~= "1" then
    pending("reach a late row among more than 2^31 elements (needs 9 GB and LUMAT_TEST_HUGE=1)")
    return
  end

  it("reach a late row among more than 2^31 elements", function()
    local nrow, ncol = 2 ^ 21 + 2, 1024
    local huge = lumat.ones(nrow, ncol, opts)
    finally(function()
      huge:free()
      collectgarbage()
      lumat.empty_cache()
    end)
    huge:row(nrow):fill(3)
    assert.are.equal(3, huge:get(nrow, ncol))
    suite.assert_matrix(3, huge:take_rows({ nrow }))
    suite.assert_matrix({ { ncol }, { 3 * ncol } }, huge:rowsum():rows(nrow - 1, nrow))
    suite.assert_matrix(nrow, huge:colargmax())
    suite.assert_near((nrow + 2) * ncol, huge:sum(), 1e-6 * nrow * ncol)
  end)
end)
