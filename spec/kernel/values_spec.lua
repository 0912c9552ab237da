-- What kernels written in Lua compute. On a GPU each new kernel, form and mix of argument kinds is
-- a compilation, so there the specs vary the shapes more than the formulas.
local Grid = require "spec.support.grid"
local dtypes = require "spec.support.dtypes"
local ffi = require "ffi"
local formulas = require "spec.support.references.formulas"
local lumat = require "lumat"
local suite = require "spec.support.suite"
local tolerances = require "spec.support.tolerances"

local fn = lumat.fn

ffi.cdef [[double spec_erf(double x) asm("erf");]]

local TOLERANCE = { float = 2e-5, double = 1e-13 }

-- stylua: ignore
local SHAPES = {
  { 1, 1 }, { 1, 7 }, { 5, 1 }, { 4, 4 }, { 1031, 3 }, { 37, 64 }, { 9, 513 }, { 3, 1100 },
  { 2, 1024 }, { 2, 33001 }, { 11003, 4 }, { 67, 516 },
}

local affine = lumat.kernel(function(x, gain, shift)
  return x * gain + shift
end)

suite.on_each_placement("a kernel", function(opts)
  local on_cpu = opts.device == "cpu"

  -- Whole numbers, whose products and sums are exact, in a view with `margin` columns on its left.
  local function sampled(nrow, ncol, margin)
    local grid = Grid.new(nrow, ncol, function()
      return math.random(-9, 9)
    end)
    local view = lumat.full(nrow, ncol + margin, 0 / 0, opts):cols(margin + 1)
    return grid, view:copy(grid:to_matrix(opts))
  end

  local function assert_same(expected, matrix, tolerance)
    suite.assert_matrix(expected:totable(), matrix, tolerance)
  end

  before_each(function()
    math.randomseed(6)
    lumat.seed(6)
  end)

  it("of a random formula agrees with the separate operations", function()
    for trial = 1, on_cpu and 60 or 2 do
      local formula = formulas.random(trial > 2 and math.random(8) or nil)
      local nrow, ncol = math.random(2, 40), math.random(2, 70)
      local x, y = lumat.randn(nrow, ncol, opts), lumat.randn(1, ncol, opts)
      local z = trial % 2 == 0 and 0.75 or lumat.randn(nrow, 1, opts)
      local expected = formulas.unfused_result(formula, nrow, ncol, opts, x, y, z)
      assert_same(expected, formulas.kernel_of(formula)(x, y, z), TOLERANCE[opts.dtype])
    end
  end)

  local function check_every_form(nrow, ncol, shapes, margin)
    local grids, inputs = {}, {}
    for k, shape in ipairs(shapes) do
      grids[k], inputs[k] = sampled(shape[1], shape[2], margin)
    end
    local row_sums, col_sums, total = Grid.full(nrow, 1, 0), Grid.full(1, ncol, 0), 0
    local expected = Grid.new(nrow, ncol, function(i, j)
      local value = grids[1]:broadcast_at(i, j) * grids[2]:broadcast_at(i, j)
        + grids[3]:broadcast_at(i, j)
      row_sums.values[i], col_sums.values[j] =
        row_sums.values[i] + value, col_sums.values[j] + value
      total = total + value
      return value
    end)
    local frame = lumat.full(nrow, ncol + margin, 99, opts)
    affine:into(frame:cols(1, ncol), unpack(inputs))
    assert.is_nil(expected:difference(Grid.of(frame:cols(1, ncol))))
    suite.assert_matrix(99, frame:cols(ncol + 1))
    assert.is_nil(expected:difference(Grid.of(affine(unpack(inputs)))))
    assert.is_nil(row_sums:difference(Grid.of(affine:rowsum(unpack(inputs)))))
    assert.is_nil(col_sums:difference(Grid.of(affine:colsum(unpack(inputs)))))
    suite.assert_matrix(total, affine:allsum(unpack(inputs)))
  end

  for _, shape in ipairs(SHAPES) do
    local nrow, ncol = unpack(shape)
    it(("gives the elements and sums at %dx%d"):format(nrow, ncol), function()
      for _, margin in ipairs { 0, 1, 4 } do
        check_every_form(nrow, ncol, { shape, { nrow, 1 }, { 1, ncol } }, margin)
      end
      check_every_form(nrow, ncol, { shape, { 1, 1 }, shape }, 0)
      check_every_form(nrow, ncol, { { 1, ncol }, { nrow, 1 }, { 1, ncol } }, 0)
    end)
  end

  it("takes numbers anew at each call", function()
    local x = lumat.matrix({ 1, 2, 3, 4 }, opts)
    suite.assert_matrix({ { 3, 5, 7, 9 } }, affine(x, 2, 1))
    suite.assert_matrix({ { -1, -2, -3, -4 } }, affine(x, -1, 0))
  end)

  it("writes into a matrix that overlaps its arguments as if they had been copied", function()
    local _, base = sampled(40, 68, 0)
    for _, views in ipairs {
      function(m)
        return m, m, m:col(1), m:row(1)
      end,
      function(m)
        return m:rows(2, 40), m:rows(1, 39), m:col(68):rows(2, 40), m:row(40)
      end,
      function(m)
        return m, m, base:col(1), m
      end,
    } do
      local out, x, gain, shift = views(base:clone())
      local expected = lumat.mul_elem(x, gain) + shift
      assert.equal(out, affine:into(out, x, gain, shift))
      assert_same(expected, out)
    end
  end)

  it("takes empty matrices", function()
    local tall, wide = lumat.zeros(3, 0, opts), lumat.zeros(0, 3, opts)
    assert.same({ 3, 0 }, { affine(tall, lumat.ones(3, 1, opts), 1):shape() })
    assert.same({ 0, 1 }, { affine:rowsum(wide, 1, 1):shape() })
    suite.assert_matrix({ { 0 }, { 0 }, { 0 } }, affine:rowsum(tall, 1, 1))
    suite.assert_matrix({ { 0, 0, 0 } }, affine:colsum(wide, 1, 1))
    suite.assert_matrix({ { 0 } }, affine:allsum(tall, 1, 1))
  end)

  it("sums as accurately as promised", function()
    local count = on_cpu and 3000000 or 70000
    local tenth = dtypes[opts.dtype].round(0.1)
    local long, pair = lumat.full(1, count, 0.1, opts), lumat.zeros(1, 2, opts)
    local tall, two_rows = long:trans(), pair:trans()
    local allowed = tolerances.sum[opts.dtype]
    suite.assert_matrix(count * tenth, affine:rowsum(long, two_rows + 1, long * 0), allowed)
    suite.assert_matrix(count * tenth, affine:colsum(pair + 1, tall, pair), allowed)
    suite.assert_matrix(2 * count * tenth, affine:allsum(pair + 1, tall, pair), allowed)
  end)

  it("lets NaN and infinities reach its sums", function()
    local x = lumat.ones(3, 4, opts):set(1, 2, 0 / 0):set(3, 4, math.huge)
    local gain, shift = lumat.ones(3, 1, opts), lumat.zeros(1, 4, opts)
    suite.assert_matrix({ { 0 / 0 }, { 4 }, { math.huge } }, affine:rowsum(x, gain, shift))
    suite.assert_matrix({ { 3, 0 / 0, 3, math.huge } }, affine:colsum(x, gain, shift))
  end)

  it("has sin, cos, erf and floor over the whole range", function()
    local format = dtypes[opts.dtype]
    local values = { 0, format.smallest, format.largest, math.huge, -math.huge, 0 / 0, 1, -0.5 }
    for k = 1, 4000 do
      local near_a_zero = math.random(10 ^ math.random(9)) * math.pi / 2
      local sizes = { 3 * math.random(), near_a_zero, 2 ^ (math.random() * 160 - 40), k / 4 }
      values[#values + 1] = format.round(sizes[k % 4 + 1] * (math.random(2) * 2 - 3))
    end
    local x = lumat.matrix(values, opts)
    local choose = lumat.kernel(function(a, which)
      local later = fn.where(which - 3, fn.floor(a), fn.erf(a))
      return fn.where(which - 1, fn.where(which - 2, later, fn.cos(a)), fn.sin(a))
    end)
    for which, reference in ipairs { math.sin, math.cos, ffi.C.spec_erf, math.floor } do
      local expected = Grid.new(1, #values, function(_, j)
        return reference(values[j])
      end)
      local allowed = which < 4 and tolerances.ulps(3)[opts.dtype] or nil
      assert.is_nil(expected:difference(Grid.of(choose(x, which)), allowed))
    end
  end)

  it("raises to traced powers, and takes Lua's remainder", function()
    local bases = { 2, 0, 0, -2, -2, 0 / 0, math.huge, 0.5, 3, 9 }
    local exponents = { 3, 0, -1, 3, 0.5, 0, 0, math.huge, 0 / 0, -0.5 }
    local both = lumat.kernel(function(a, p, wants_power)
      return fn.where(wants_power, a ^ p, a % p)
    end)
    local expected = {}
    for k = 1, #bases do
      expected[k] = bases[k] ^ exponents[k]
    end
    local powers = both(lumat.matrix(bases, opts), lumat.matrix(exponents, opts), 1)
    suite.assert_matrix({ expected }, powers, tolerances.ulps(4)[opts.dtype])
    local remainders = both(lumat.matrix({ 7, -7, 7.5 }, opts), lumat.matrix({ 3, 3, -2 }, opts), 0)
    suite.assert_matrix({ { 7 % 3, -7 % 3, 7.5 % -2 } }, remainders)
  end)

  it("keeps constants exactly, whatever they are", function()
    local constants = { 0.1, -1e-310, math.huge, 0 / 0 }
    local pick = lumat.kernel(function(which)
      local result = 1 / fn.mul_elem(-1 / math.huge, 1)
      for k, constant in ipairs(constants) do
        result = fn.where(which - k, result, constant)
      end
      return result
    end)
    local expected = { { 0.1, -1e-310, math.huge, 0 / 0, -math.huge } }
    suite.assert_matrix(expected, pick(lumat.arange(1, 5, opts)))
  end)
end)

suite.on_cpu("a kernel's sums", function()
  it("have the same bits with 1, 2 and 7 threads", function()
    local before = lumat.threads()
    finally(function()
      lumat.set_threads(before)
    end)
    for _, shape in ipairs { { 40001, 3 }, { 261, 1100 }, { 2, 131101 } } do
      local x, row = lumat.randn(unpack(shape)), lumat.randn(1, shape[2])
      for _, form in ipairs { "rowsum", "colsum", "allsum" } do
        local first
        for _, count in ipairs { 1, 2, 7 } do
          lumat.set_threads(count)
          local sums = affine[form](affine, x, 0.3, row)
          first = first or sums
          assert.equal(0, lumat.ne(first, sums):sum())
        end
      end
    end
  end)

  it("store nothing of the full size", function()
    local output = suite.output_of [[
      local lumat = require "lumat"
      lumat.set_default { device = "cpu" }
      local column, row = lumat.ones(4096, 1), lumat.ones(1, 1024)
      local product = lumat.kernel(function(a, b) return a * b end)
      lumat.set_threads(2)
      print(product:rowsum(column, row):get(1, 1), product:colsum(column, row):get(1, 1),
        product:allsum(column, row):item(), lumat.memory("cpu").peak < 4096 * 1024 * 4 / 16)
    ]]
    assert.equal("1024\t4096\t4194304\ttrue", output)
  end)
end)
