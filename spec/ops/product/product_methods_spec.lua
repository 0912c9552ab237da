-- Each way in which a product is computed, on both sides of its thresholds. The elements are small
-- whole numbers, so every method must give exactly the sums that Lua does.
local lumat = require "lumat"
local suite = require "spec.support.suite"

local function whole_numbers(nrow, ncol)
  local rows = {}
  for i = 1, nrow do
    rows[i] = {}
    for j = 1, ncol do
      rows[i][j] = math.random(-7, 7)
    end
  end
  return rows
end

-- alpha·x·weightᵀ + offset(i, j)
local function expected(x, weight, alpha, offset)
  local rows = {}
  for i, inputs in ipairs(x) do
    rows[i] = {}
    for j, weights in ipairs(weight) do
      local sum = 0
      for k = 1, #inputs do
        sum = sum + inputs[k] * weights[k]
      end
      rows[i][j] = alpha * sum + offset(i, j)
    end
  end
  return rows
end

-- A view within a border of NaN, with an odd start.
local function framed(matrix, dtype)
  local nrow, ncol = matrix:shape()
  local opts = { dtype = dtype or matrix:dtype(), device = matrix:device() }
  local frame = lumat.full(nrow + 2, ncol + 3, 0 / 0, opts)
  return frame:rows(2, nrow + 1):cols(2, ncol + 1):copy(matrix), frame
end

local function assert_fills(rows, out, frame)
  suite.assert_matrix(rows, out)
  assert.equal(out:nrow() * out:ncol(), lumat.eq(frame, frame):sum())
end

-- The rows of x, the inner size, and the rows of the weights.
-- stylua: ignore
local SHAPES = {
  { 1, 1, 1 }, { 1, 150, 7 }, { 2, 129, 9 }, { 3, 16, 8 }, { 4, 47, 5 }, { 5, 300, 3 },
  { 11, 33, 18 }, { 12, 8, 35 }, { 13, 40, 50 }, { 16, 257, 17 }, { 17, 31, 49 }, { 50, 9, 13 },
  { 1, 1100, 70 }, { 7, 70, 530 }, { 18, 35, 600 }, { 19, 35, 600 }, { 14, 1030, 55 },
  { 270, 20, 271 }, { 300, 19, 270 }, { 100, 1025, 21 },
  { 2, 4100, 19 }, { 6, 9, 5600 }, { 256, 256, 257 },
}

local function for_each_shape(opts, check)
  math.randomseed(16)
  for _, shape in ipairs(SHAPES) do
    -- Only the CPU has thresholds among the larger shapes.
    if opts.device == "cpu" or shape[1] * shape[3] < 1000 then
      check(whole_numbers(shape[1], shape[2]), whole_numbers(shape[3], shape[2]))
    end
  end
end

local function check_linear(opts, store)
  for_each_shape(opts, function(x, weight)
    local bias = whole_numbers(1, #weight)
    local stored = store(lumat.matrix(weight, opts))
    local out, frame = framed(lumat.full(#x, #weight, 0 / 0, opts))
    out:linear(framed(lumat.matrix(x, opts)), stored, (framed(lumat.matrix(bias, opts))))
    assert_fills(
      expected(x, weight, 1, function(_, j)
        return bias[1][j]
      end),
      out,
      frame
    )
    local without_bias = lumat.linear(lumat.matrix(x, opts), stored)
    suite.assert_matrix(
      expected(x, weight, 1, function()
        return 0
      end),
      without_bias
    )
  end)
end

suite.on_each_placement("every method of", function(opts)
  it("mul is exact in each orientation, and keeps within out", function()
    for_each_shape(opts, function(x, weight)
      local old = whole_numbers(#x, #weight)
      local rows = expected(x, weight, 0.5, function(i, j)
        return -2 * old[i][j]
      end)
      local a, b = lumat.matrix(x, opts), lumat.matrix(weight, opts)
      for ta, tb in ("NN NT TN TT"):gmatch("(%u)(%u)") do
        local out, frame = framed(lumat.matrix(old, opts))
        local left, right =
          framed(ta == "N" and a or a:trans()), framed(tb == "T" and b or b:trans())
        assert_fills(rows, out:mul(left, right, 0.5, -2, ta, tb), frame)
      end
    end)
  end)

  if opts.device == "cpu" then
    it("mul stays accurate over a million equal terms #large", function()
      local ones, tenths = lumat.ones(1, 1e6, opts), lumat.full(1e6, 35, 0.1, opts)
      suite.assert_matrix(1e5, ones * tenths, 2e-5)
      suite.assert_matrix(1e5, lumat.linear(ones, ones * 0.1), 2e-5)
    end)
  end

  it("linear is exact", function()
    check_linear(opts, function(weight)
      return (framed(weight))
    end)
  end)

  for _, dtype in ipairs(opts.dtype == "float" and { "half", "bfloat16" } or {}) do
    it("linear is exact with weights in " .. dtype, function()
      check_linear(opts, function(weight)
        return (framed(weight, dtype))
      end)
    end)
  end

  if opts.dtype == "float" then
    it("linear is exact with more compact weights than a GPU widens at once #large", function()
      local columns = lumat.arange(1, 4096, opts)
      local weight = lumat.empty(1030, 4096, opts):eq(columns, lumat.arange(1, 1030, opts):trans())
      local x = lumat.zeros(17, 4096, opts) + columns
      local result = lumat.linear(x, weight:to { dtype = "half" })
      suite.assert_matrix(x:cols(1, 1030):totable(), result)
    end)
  end
end)
