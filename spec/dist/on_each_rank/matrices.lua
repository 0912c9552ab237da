local dist = require "lumat.dist"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local rank, size = dist.rank(), dist.size()
local is_last = rank == size - 1

-- 1, 2, 3 and so on along the rows, plus a number.
local function counting(nrow, ncol, opts, plus)
  return lumat.arange(1 + plus, nrow * ncol + plus, opts):reshape(nrow, ncol)
end

local function assert_counts(matrix, plus, allowed)
  local exact = { dtype = "double", device = "cpu" }
  local errors = matrix:to(exact) - counting(matrix:nrow(), matrix:ncol(), exact, plus)
  suite.assert_near(0, errors:abs():max(), allowed or 0)
end

suite.on_each_device("a table of matrices", function(device)
  -- Odd ranks fill theirs in the other order, and have other strides and devices.
  local function mixture(plus, dtypes)
    local matrices, frame = {}, lumat.zeros(5, 6 + rank % 2, { device = device })
    for k = 1, #dtypes do
      local dtype = dtypes[rank % 2 == 0 and k or #dtypes + 1 - k]
      matrices[dtype] = counting(2, 3, { dtype = dtype, device = device }, plus)
    end
    matrices[1] = counting(1, 1, { device = rank % 2 == 0 and device or "cpu" }, plus)
    matrices["1"] = counting(7, 1, { device = device }, plus)
    matrices["view\n\t"] = frame:rows(2, 4):cols(2, 3):copy(counting(3, 2, {}, plus))
    return matrices, frame
  end

  it("is broadcast from any root", function()
    for _, root in ipairs { 0, size - 1 } do
      local matrices, frame = mixture(100 * rank, { "float", "double", "int" })
      assert.equal(matrices, dist.broadcast(matrices, root > 0 and { root = root } or nil))
      for _, matrix in pairs(matrices) do
        assert_counts(matrix, 100 * root)
      end
      assert.equal(21 + 600 * root, frame:sum())
    end
  end)

  it("is averaged", function()
    local matrices, frame = mixture(6 * rank, { "float", "double" })
    assert.equal(matrices, dist.average(matrices))
    for _, matrix in pairs(matrices) do
      assert_counts(matrix, 3 * (size - 1), matrix:dtype() == "float" and 1e-5 or 1e-14)
    end
    suite.assert_near(21 + 18 * (size - 1), frame:sum(), 1e-4)
  end)

  it("may be empty, hold empty matrices, or hold one matrix twice", function()
    local opts = { device = device }
    local twice = lumat.full(1, 1, 6 * rank, opts)
    dist.average {}
    dist.average { lumat.zeros(0, 3, opts), twice, lumat.zeros(3, 0, opts), twice }
    suite.assert_matrix(3 * (size - 1), twice, 1e-6)
  end)

  it("is cut into several messages if it is large", function()
    local opts, length = { dtype = "double", device = device }, 2 ^ 20 + 5
    local matrices = { wide = counting(1, length, opts, 6 * rank) }
    matrices.tall = counting(math.ceil(length / 1000), 1000, opts, 6 * rank)
    dist.broadcast(matrices.tall, { root = 1 })
    dist.average(matrices)
    assert_counts(matrices.tall, 6, 1e-9)
    assert_counts(matrices.wide, 3 * (size - 1), 1e-9)
  end)
end)

suite.on_each_placement("dist.average", function(opts)
  it("leaves the same bits on all ranks", function()
    dist.seed(1)
    local mean = dist.average(lumat.randn(37, 41, opts))
    assert.are.same(mean:totable(), dist.broadcast(mean:clone()):totable())
    suite.assert_near(1 / size, mean:pow(2):mean(), 0.06)
  end)

  it("weights the ranks, and ignores the values of one without weight", function()
    local x = lumat.full(2, 2, rank == 0 and 0 / 0 or 3 * rank, opts)
    suite.assert_matrix(size == 2 and 3 or 5, dist.average(x, { weight = rank }), 1e-6)
  end)
end)

suite.on_cpu("a call is an error on every rank, which changes nothing,", function()
  local x

  before_each(function()
    x = lumat.full(2, 3, rank)
  end)

  -- The last rank gives `odd` and `opts`, and the others { w = x }.
  local function assert_refused(call, odd, opts, ...)
    suite.assert_fails(function()
      call(is_last and odd or { w = x }, is_last and opts or nil)
    end, ...)
    suite.assert_matrix(rank, x)
    dist.barrier()
  end
  local on_last = " on rank " .. size - 1

  it("if keys, shapes, dtypes or options differ", function()
    for _, call in ipairs { dist.average, dist.broadcast } do
      assert_refused(call, {}, nil, 'x["w"] is 2x3 float on rank 0, but missing' .. on_last)
      assert_refused(call, { w = x, x }, nil, "x[1] is missing on rank 0, but 2x3 float" .. on_last)
      assert_refused(call, { w = x:reshape(3, 2) }, nil, "but 3x2 float" .. on_last)
      assert_refused(call, { w = x:to { dtype = "double" } }, nil, "but 2x3 double" .. on_last)
    end
    assert_refused(dist.broadcast, { w = x }, { root = 1 }, "root is 0 on rank 0, but 1")
    assert_refused(
      dist.average,
      { w = x },
      { weight = 1 },
      "weight is missing on rank 0, but given"
    )
  end)

  it("if one rank's arguments are bad", function()
    local freed = x:clone()
    freed:free()
    assert_refused(dist.broadcast, "x", nil, 'x must be a matrix, got "x"')
    assert_refused(dist.broadcast, { w = freed }, nil, "a matrix that has been freed")
    assert_refused(dist.broadcast, { [true] = x }, nil, "names or numbers, got true")
    assert_refused(dist.broadcast, { w = x }, { root = size }, "root must be a rank from 0 to")
    assert_refused(dist.average, { w = x:to { dtype = "int" } }, nil, 'x["w"] is an int matrix')
    assert_refused(dist.average, { w = x }, { weight = -1 }, "weight must be a number from 0")
  end)

  it("if the ranks make different calls", function()
    suite.assert_fails(function()
      (is_last and dist.broadcast or dist.average)(x)
    end, ("rank 0 calls dist.average, but rank %d calls dist.broadcast"):format(size - 1))
  end)

  it("if no rank has weight", function()
    suite.assert_fails(function()
      dist.average(x, { weight = 0 })
    end, "matrices.lua:", "dist.average: the weights of all ranks add up to 0")
  end)

  it("inside lumat.grad", function()
    suite.assert_fails(function()
      lumat.grad(function()
        return dist.average(x):allsum()
      end, { x })
    end, "call it after lumat.grad has returned")
  end)
end)

if os.getenv("LUMAT_TEST_HUGE") and size == 2 then
  suite.on_cpu("a matrix of more than 2^31 elements", function()
    it("is averaged", function()
      local x = dist.average(lumat.full(1, 2 ^ 31 + 3, 1 + 2 * rank, { device = "cpu" }))
      assert.are.same({ 2, 2 }, { x:min(), x:max() })
    end)
  end)
end
