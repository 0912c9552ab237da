-- Softmax, layer_norm, cross_entropy, sorting and sampling on hard inputs.
local lumat = require "lumat"
local Grid = require "spec.support.grid"
local Problem = require "spec.support.problem"
local cases = require "spec.support.cases"
local dtypes = require "spec.support.dtypes"
local layouts = require "spec.support.layouts"
local suite = require "spec.support.suite"

local NAN, INF = 0 / 0, math.huge
local WHOLE = { layouts.whole }

-- One width for each softmax kernel.
local WIDTHS = { 5, 100, 1030, 8200, 17000, 33000, 59001, 131075 }

suite.on_each_placement("softmax", function(opts)
  local function check(names, grid)
    for name in names:gmatch("%S+") do
      Problem.new(cases.named(name), opts, { grid }):check_new(WHOLE)
    end
  end

  it("keeps its relative error down to the smallest normal number #large", function()
    math.randomseed(1)
    local reach = -math.log(dtypes[opts.dtype].smallest_normal)
    for _, ncol in ipairs(WIDTHS) do
      local logits = Grid.new(ncol < 2000 and 20 or 1, ncol, function()
        return reach * (0.4 - 1.1 * math.random())
      end)
      check("softmax logsumexp", logits)
    end
  end)

  it("does not overflow on large logits", function()
    local largest = dtypes[opts.dtype].largest
    local rows = { { 1e8, 1e8 }, { -1e8, -1e8 }, { 1000, 999 }, { largest, 0 } }
    check("softmax logsoftmax logsumexp", Grid.from_rows(rows))
  end)

  it("gives exactly 0 for -inf, even after a long run of them #large", function()
    for _, ncol in ipairs(WIDTHS) do
      local logits = lumat.full(1, ncol, -INF, opts)
      logits:cols(ncol - 1, ncol):fill(-3)
      local y = logits:softmax()
      suite.assert_matrix(0, y:cols(1, ncol - 2))
      suite.assert_matrix(0.5, y:cols(ncol - 1, ncol), 1e-6)
      suite.assert_matrix(-INF, logits:logsoftmax():cols(1, ncol - 2))
    end
  end)

  it("makes a row all NaN if it has NaN, +inf or only -inf, and spares the next #large", function()
    for _, ncol in ipairs(WIDTHS) do
      local logits = lumat.zeros(4, ncol, opts):set(1, ncol, NAN):set(2, 2, INF)
      logits:row(3):fill(-INF)
      for _, y in ipairs({ logits:softmax(), logits:logsoftmax() }) do
        suite.assert_matrix({ { 0 }, { 0 }, { 0 }, { ncol } }, lumat.eq(y, y):rowsum())
      end
      suite.assert_matrix({ { NAN }, { INF }, { -INF } }, logits:logsumexp():rows(1, 3))
    end
  end)

  it("keeps a small probability", function()
    local y = lumat.matrix({ -5.2040, 7.8325 }, opts):softmax()
    suite.assert_near(2.1793e-6, y:get(1, 1), 1e-10)
    suite.assert_near(0.9999978, y:get(1, 2), 2e-7)
  end)
end)

-- One width for each place in which a GPU holds a row, and one that it does not hold.
local HELD_WIDTHS = { 5, 1030, 8200, 59001 }

suite.on_each_placement("layer_norm", function(opts)
  local format = dtypes[opts.dtype]

  local function check(grid, eps)
    local case = setmetatable({ parameters = { eps } }, { __index = cases.named("layer_norm") })
    local gain, bias = Grid.full(1, grid.ncol, 1), Grid.full(1, grid.ncol, 0)
    Problem.new(case, opts, { grid, gain, bias }):check_new(WHOLE)
  end

  local function standardized(x, eps)
    return lumat.layer_norm(x, lumat.ones(1, x:ncol(), opts), lumat.zeros(1, x:ncol(), opts), eps)
  end

  it("keeps its precision far from 0, and with huge and tiny values", function()
    math.randomseed(1)
    local far, size = unpack(opts.dtype == "float" and { 1e6, 1e36 } or { 100, 1e140 })
    local centres, spreads = { far, -size, 0 }, { 3.5, size, 1 / size }
    for _, ncol in ipairs(HELD_WIDTHS) do
      local grid = Grid.new(#centres, ncol, function(i)
        return centres[i] + spreads[i] * (math.random() - 0.5)
      end)
      check(grid, 0)
    end
  end)

  if opts.dtype == "float" then
    it("keeps its precision beside an outlier", function()
      math.randomseed(1)
      local grid = Grid.new(2, 8200, function(i, j)
        return j == 1 and (-1) ^ i * 1e7 or 1e4 + math.random()
      end)
      check(grid, 0)
    end)
  end

  it("turns equal values of any size into exactly 0", function()
    local values = { { 0.1 }, { -format.largest }, { format.smallest }, { 0 } }
    for _, ncol in ipairs(HELD_WIDTHS) do
      local x = lumat.matrix(values, opts)
      x = lumat.empty(#values, ncol, opts):add(x, lumat.zeros(1, ncol, opts))
      assert.are.equal(0, standardized(x):abssum())
    end
  end)

  it("makes a row all NaN if it has NaN or an infinity, and spares the next", function()
    for _, ncol in ipairs(HELD_WIDTHS) do
      local y =
        standardized(lumat.ones(4, ncol, opts):set(1, ncol, NAN):set(2, 2, INF):set(3, 1, -INF))
      suite.assert_matrix({ { 0 }, { 0 }, { 0 }, { ncol } }, lumat.eq(y, y):rowsum())
    end
  end)
end)

suite.on_each_placement("cross_entropy", function(opts)
  it("takes huge and infinite logits at any width", function()
    for _, ncol in ipairs(HELD_WIDTHS) do
      local logits = lumat.full(6, ncol, -INF, opts):set(2, 1, 3):set(3, 1, 3)
      logits:row(4):fill(1e30)
      logits:rows(5, 6):fill(0):set(1, ncol, NAN):set(2, ncol, INF)
      local losses = { { NAN }, { 0 }, { INF }, { math.log(ncol) }, { NAN }, { NAN } }
      suite.assert_matrix(losses, logits:cross_entropy({ 1, 1, 2, 1, 1, 1 }), 1e-6)
    end
  end)
end)

suite.on_each_placement("ordering", function(opts)
  it("is stable, with NaN as largest and the two zeros as equal", function()
    math.randomseed(1)
    local special = { NAN, -NAN, INF, -INF, 0, -1 / INF, 1, -1 }
    for _, case in ipairs(cases) do
      if case.name == "rowsort" or case.name == "rowtopk" then
        for _, ncol in ipairs({ 9, 64, 65, 600 }) do
          local grid = Grid.new(4, ncol, function(i)
            return special[math.random(2 * i - 1, #special)]
          end)
          Problem.new(case, opts, { grid }):check_new(WHOLE)
        end
      end
    end
  end)

  it("finds the top of rising and falling rows", function()
    local rising = lumat.arange(1, 3000, opts)
    suite.assert_matrix({ { 3000, 2999, 2998 } }, (select(2, rising:rowtopk(3))))
    suite.assert_matrix({ { 1, 2, 3 } }, (select(2, (-rising):rowtopk(3))))
  end)

  it("searches for values beyond both ends", function()
    local sorted = lumat.matrix({ 1, 2, 2, 3 }, opts)
    local wanted = lumat.matrix({ -INF, 2, 2.5, INF, NAN }, opts)
    suite.assert_matrix({ { 1, 2, 4, 5, 5 } }, lumat.searchsorted(sorted, wanted))
    suite.assert_matrix(1, lumat.searchsorted(sorted:cols(1, 0), wanted))
  end)

  it("searchsorted refuses a row that does not ascend as rowsort leaves it", function()
    local function search(row)
      return lumat.searchsorted(lumat.matrix(row, opts), lumat.full(1, 1, 2, opts))
    end
    suite.assert_matrix(3, search { -math.huge, 1, math.huge, math.huge, 0 / 0, 0 / 0 })
    suite.assert_fails(function()
      search { 1, 4, 3, 5 }
    end, "sorted_row must ascend, but 4 in column 2 is followed by 3")
    suite.assert_fails(function()
      search { 0 / 0, 1 }
    end, "nan in column 1 is followed by 1")
  end)
end)

suite.on_each_placement("rowsample", function(opts)
  local DRAWS = 20000

  local function draw(weights, seed)
    lumat.seed(seed)
    local rows = lumat.empty(DRAWS, #weights, opts)
    return rows:add(lumat.zeros(DRAWS, 1, opts), lumat.matrix(weights, opts)):rowsample()
  end

  it("draws each column as often as its probability says", function()
    local probabilities, counts = { 0, 0.1, 0.6, 0, 0.3, 0 }, { 0, 0, 0, 0, 0, 0 }
    for _, column in ipairs(Grid.of(draw(probabilities, 1)).values) do
      counts[column] = counts[column] + 1
    end
    for column, p in ipairs(probabilities) do
      suite.assert_near(DRAWS * p, counts[column], 4 * math.sqrt(DRAWS * p * (1 - p)))
    end
  end)

  it("follows the seed", function()
    local first = draw({ 0.5, 0.5 }, 2)
    suite.assert_matrix(1, lumat.eq(first, draw({ 0.5, 0.5 }, 2)))
    suite.assert_near(0.5, lumat.eq(first, draw({ 0.5, 0.5 }, 3)):mean(), 0.02)
  end)
end)
