local lumat = require "lumat"
local Grid = require "spec.support.grid"
local philox = require "spec.support.references.philox"
local reference = require "spec.support.references.reference"
local suite = require "spec.support.suite"

suite.on_cpu("the reference Philox", function()
  it("gives Random123's known answer for a counter and a key of 0", function()
    local words = philox.block({ 0, 0, 0, 0 }, { 0, 0 })
    assert.are.same({ 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 }, words)
  end)
end)

suite.on_each_placement("rand", function(opts)
  local SEED = 2 ^ 40 + 12345

  local function assert_is_draw(draw, matrix, step)
    local values = Grid.of(matrix).values
    for k = #values, 1, -step do
      assert.are.equal(philox.uniform(opts.dtype, SEED, draw, k - 1), values[k])
    end
  end

  it("gives Philox's numbers, and new ones at each call", function()
    lumat.seed(SEED)
    for draw, shape in ipairs({ { 1, 1 }, { 3, 7 }, { 3, 7 }, { 2, 3 } }) do
      assert_is_draw(draw - 1, lumat.rand(shape[1], shape[2], opts), 1)
    end
  end)

  it("gives them with any number of threads", function()
    local threads_before = lumat.threads()
    finally(function()
      lumat.set_threads(threads_before)
    end)
    for _, count in ipairs({ 1, 2, 7 }) do
      lumat.set_threads(count)
      lumat.seed(SEED)
      assert_is_draw(0, lumat.rand(65537, 3, opts), 509)
    end
  end)
end)

suite.on_each_placement("randn", function(opts)
  local COUNT = 100001

  local function mean_of(term)
    return (reference.mean(Grid.new(1, COUNT - 1, term).values))
  end

  it("has the moments of independent normal numbers", function()
    lumat.seed(1)
    local x = Grid.of(lumat.randn(COUNT, 1, opts)).values
    local four_errors = 4 / math.sqrt(COUNT)
    -- The mean and the variance of each power of a normal number.
    for power, moments in ipairs({ { 0, 1 }, { 1, 2 }, { 0, 15 }, { 3, 96 } }) do
      local mean = mean_of(function(_, k)
        return x[k] ^ power
      end)
      suite.assert_near(moments[1], mean, four_errors * math.sqrt(moments[2]))
    end
    local correlation = mean_of(function(_, k)
      return x[k] * x[k + 1]
    end)
    suite.assert_near(0, correlation, four_errors)
  end)

  it("gives the CPU's numbers, up to rounding", function()
    lumat.seed(2)
    local expected = lumat.randn(5, 7, { dtype = opts.dtype, device = "cpu" }):totable()
    lumat.seed(2)
    suite.assert_matrix(expected, lumat.randn(5, 7, opts), opts.dtype == "float" and 1e-5 or 1e-13)
  end)
end)

suite.on_each_device("randperm", function(device)
  local opts = { device = device }

  it("is an int column of each number once", function()
    lumat.seed(1)
    for _, count in ipairs({ 0, 1, 64, 65, 5000 }) do
      local order = Grid.of(lumat.randperm(count, opts))
      assert.are.same({ count, 1, "int" }, { order.nrow, order.ncol, order.dtype })
      table.sort(order.values)
      local counting = Grid.new(count, 1, function(i)
        return i
      end)
      assert.is_nil(counting:difference(order))
    end
  end)

  it("gives each order about equally often", function()
    lumat.seed(1)
    local counts = {}
    for _ = 1, 600 do
      local order = table.concat(Grid.of(lumat.randperm(3, opts)).values)
      counts[order] = (counts[order] or 0) + 1
    end
    for _, order in ipairs({ "123", "132", "213", "231", "312", "321" }) do
      suite.assert_near(100, counts[order] or 0, 37)
    end
  end)
end)
