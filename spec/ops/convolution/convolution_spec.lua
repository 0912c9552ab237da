-- Convolution, pooling and batch normalization with their gradients, where kernels change methods.
local Grid = require "spec.support.grid"
local lumat = require "lumat"
local samplers = require "spec.support.samplers"
local suite = require "spec.support.suite"
local tolerances = require "spec.support.tolerances"
local windows = require "spec.support.references.windows"

-- The input's rows and channels, the output channels, and the options. On the CPU a block has about
-- 384 windows, a panel up to 64 channels, and a piece of the weights 144 or 288 columns.
-- stylua: ignore
local CONVOLUTIONS = {
  { "several panels", 1, 2, 35, { size = { 3, 4 }, kernel = { 2, 3 }, padding = { 1, 0 } } },
  { "a panel of one vector", 1, 4, 8, { size = { 3, 4 }, kernel = 2 } },
  { "several pieces of weights", 1, 128, 2, { size = { 2, 3 }, kernel = 2, padding = { 1, 0 } } },
  { "whole panels in several pieces #large", 1, 37, 69, { size = { 4, 5 }, kernel = 2 } },
  { "blocks that end within an image", 3, 1, 2, { size = { 17, 25 }, kernel = 2 } },
  { "strides", 2, 2, 3, { size = { 5, 8 }, kernel = { 3, 4 }, stride = { 2, 3 }, padding = 1 } },
  { "strides past the kernel", 1, 2, 2, { size = { 6, 2 }, kernel = { 2, 1 }, stride = 3 } },
  { "windows within the padding", 1, 1, 2, { size = { 1, 2 }, kernel = 2, padding = 3 } },
  { "dilation", 1, 2, 1,
    { size = { 7, 9 }, kernel = 3, stride = { 2, 4 }, dilation = { 3, 2 }, padding = 2 } },
  { "dilation far beyond the image", 2, 2, 3,
    { size = { 3, 4 }, kernel = { 2, 3 }, dilation = { 50, 40 }, padding = { 26, 40 } } },
  { "strides far beyond the kernel", 2, 3, 2,
    { size = { 9, 10 }, kernel = 2, stride = { 7, 8 }, padding = { 7, 9 } } },
  { "short sequences with a large dilation", 9, 2, 2,
    { lengths = { 1, 5, 0, 3 }, kernel = 3, dilation = 30, padding = 30 } },
  { "groups", 2, 4, 6, { size = { 3, 3 }, kernel = 2, groups = 2 } },
  { "two filters for each channel", 1, 3, 6, { size = { 3, 3 }, kernel = 2, groups = 3 } },
  { "more filters for each channel than channels", 1, 2, 6,
    { size = { 3, 3 }, kernel = 2, groups = 2 } },
  { "dilated sequences with two filters for each channel", 23, 2, 4,
    { lengths = { 14, 0, 9 }, kernel = 2, dilation = 8, padding = 1, groups = 2 } },
  { "one filter for each channel", 2, 35, 35,
    { size = { 4, 3 }, kernel = 3, stride = { 2, 1 }, padding = 1, groups = 35 } },
  { "sequences", 9, 3, 4, { lengths = { 0, 1, 5, 0, 3, 0 }, kernel = 3, stride = 2, padding = 1 } },
  { "sequences of one length", 8, 2, 3, { lengths = { 4, 4 }, kernel = 2, dilation = 2 } },
  { "sequences over several blocks", 1100, 2, 2,
    { lengths = { 700, 1, 399 }, kernel = 3, stride = 2, padding = 1, groups = 2 } },
  { "more windows than a GPU's block #large", 2, 1, 2, { size = { 184, 181 }, kernel = { 2, 1 } } },
}

-- The rows, the channels and the options.
-- stylua: ignore
local POOLS = {
  { "windows side by side", 2, 19, { size = { 5, 4 }, kernel = 2 } },
  { "windows that overlap", 2, 3, { size = { 4, 5 }, kernel = 3, stride = { 2, 1 }, padding = 1 } },
  { "whole images", 3, 2, { size = { 9, 8 }, kernel = { 9, 8 } } },
  { "whole images in a GPU's slices", 2, 16, { size = { 23, 23 }, kernel = 23 } },
  { "windows of an image's size", 1, 2, { size = { 9, 8 }, kernel = { 9, 8 }, padding = 4 } },
  { "several threads #large", 3, 16, { size = { 26, 27 }, kernel = { 2, 3 } } },
}

-- The result of compute(...), and the gradients of the inputs if that of the result is `grad`.
local function with_gradients(compute, grad, ...)
  local inputs = { ... }
  local _, grads, result = lumat.grad(function()
    local result = compute(unpack(inputs))
    return lumat.mul_elem(result, grad):allsum(), result
  end, inputs)
  return result, unpack(grads)
end

suite.on_each_placement("with its gradients,", function(placement)
  local function sampled(nrow, ncol, sampler)
    return samplers.grid(sampler or samplers.signed, nrow, ncol):round_to(placement.dtype)
  end

  local function matrix(rows)
    return lumat.matrix(rows, placement)
  end

  -- `reference` takes grids, and then nothing or the gradient of the result.
  local function assert_like(reference, compute, grids, tolerance)
    local shaped = reference()
    local grad, matrices = sampled(shaped.nrow, shaped.ncol), {}
    for k, grid in ipairs(grids) do
      matrices[k] = grid:to_matrix(placement)
    end
    local actual = { with_gradients(compute, grad:to_matrix(placement), unpack(matrices)) }
    for k, expected in ipairs { reference(grad) } do
      local difference = expected:difference(Grid.of(actual[k]), tolerance[placement.dtype])
      assert(not difference, ("result %d: %s"):format(k, difference))
    end
  end

  before_each(function()
    math.randomseed(1)
  end)

  for _, case in ipairs(CONVOLUTIONS) do
    local title, nrow, inputs, outputs, opts = unpack(case)
    it("convolution is right for " .. title, function()
      local kernel, size = opts.kernel, opts.size or { 1, 1 }
      local taps = type(kernel) == "table" and kernel[1] * kernel[2]
        or kernel ^ (opts.size and 2 or 1)
      local x, bias = sampled(nrow, size[1] * size[2] * inputs), sampled(1, outputs)
      local weight = sampled(outputs, taps * inputs / (opts.groups or 1))
      assert_like(function(grad)
        return windows.convolve(x, weight, bias, opts, grad)
      end, function(a, w, b)
        return lumat[opts.size and "conv2d" or "conv1d"](a, w, b, opts)
      end, { x, weight, bias }, tolerances.product)
    end)
  end

  for _, case in ipairs(POOLS) do
    local title, nrow, channels, opts = unpack(case)
    for _, kind in ipairs { "max", "avg" } do
      it(("%s pooling is right for %s"):format(kind, title), function()
        local x = sampled(nrow, opts.size[1] * opts.size[2] * channels, samplers.few_values)
        assert_like(function(grad)
          return windows.pool(kind, x, opts, grad)
        end, function(a)
          return lumat[kind .. "_pool2d"](a, opts)
        end, { x }, tolerances.sum)
      end)
    end
  end

  it("batch_norm equals its formula, over several slices and far from 0", function()
    local x = sampled(150, 19):to_matrix(placement) + 1000
    local grad, gain = sampled(150, 19):to_matrix(placement), sampled(1, 19):to_matrix(placement)
    local actual = { with_gradients(lumat.batch_norm, grad, x, gain, gain:clone()) }
    local function formula(a, g, b)
      return lumat.mul_elem((a - a:colmean()) / (a:colvar(0) + 1e-5):sqrt(), g) + b
    end
    local function wide(m)
      return m:to({ dtype = "double" }):clone()
    end
    local expected = { with_gradients(formula, wide(grad), wide(x), wide(gain), wide(gain)) }
    local tolerance = placement.dtype == "float" and 1e-5 or 1e-10
    for k, result in ipairs(expected) do
      suite.assert_matrix(result:totable(), actual[k], tolerance)
    end
  end)

  local function max_pool(values, opts)
    local function pool(x)
      return x:max_pool2d(opts)
    end
    return with_gradients(pool, 1, matrix(values))
  end

  it("a maximum never comes from the padding", function()
    local opts = { size = { 1, 3 }, kernel = { 1, 3 }, stride = 1, padding = { 0, 1 } }
    local result, grad = max_pool({ -3, -1, -2 }, opts)
    suite.assert_matrix({ { -1, -1, -1 } }, result)
    suite.assert_matrix({ { 0, 3, 0 } }, grad)
  end)

  it("a maximum is the first of equal values, or the first NaN", function()
    local opts, inf, nan = { size = { 2, 2 }, kernel = 2 }, math.huge, 0 / 0
    local rows = { { 1, 2, 2, 2 }, { -inf, -inf, -inf, -inf }, { 1, inf, nan, nan } }
    local result, grad = max_pool(rows, opts)
    suite.assert_matrix({ { 2 }, { -inf }, { nan } }, result)
    suite.assert_matrix({ { 0, 1, 0, 0 }, { 1, 0, 0, 0 }, { 0, 0, 1, 0 } }, grad)
  end)

  it("a stride leaves out the end of the input", function()
    local result, grad = with_gradients(function(x, weight)
      return x:conv1d(weight, nil, { kernel = 3, stride = 2 })
    end, 1, matrix({ 1, 2, 3, 4 }):trans(), matrix { 1, 10, 100 })
    suite.assert_matrix({ { 321 } }, result)
    suite.assert_matrix({ { 1 }, { 10 }, { 100 }, { 0 } }, grad)
  end)

  it("a NaN stays within its sequence", function()
    local opts = { lengths = { 2, 1, 2 }, kernel = 3, padding = 1 }
    local x = matrix({ 1, 2, 0 / 0, 3, 4 }):trans()
    local y, lengths = x:conv1d(matrix { { 1, 1, 1 }, { 1, 0, 0 } }, nil, opts)
    suite.assert_matrix({ { 3, 0 }, { 3, 1 }, { 0 / 0, 0 / 0 }, { 7, 0 }, { 7, 3 } }, y)
    assert.are.same({ 2, 1, 2 }, lengths)
  end)
end)

suite.on_cpu("convolution on the CPU", function()
  it("gives the same bits with 1, 2 and 7 threads, as do pooling and batch_norm", function()
    local threads_before, cpu = lumat.threads(), { device = "cpu" }
    finally(function()
      lumat.set_threads(threads_before)
    end)
    local x, weight = lumat.randn(5, 20 * 20 * 3, cpu), lumat.randn(20, 27, cpu)
    local function network(images, w, row)
      local y, size = images:conv2d(w, row, { size = { 20, 20 }, kernel = 3, padding = 1 })
      return y:batch_norm(row, row):max_pool2d({ size = size, kernel = 3, stride = 2 }):sin()
    end
    local inputs, first = { x, weight, lumat.randn(1, 20, cpu) }, nil
    for _, count in ipairs { 1, 2, 7 } do
      lumat.set_threads(count)
      local results = { with_gradients(network, 1, unpack(inputs)) }
      first = first or results
      for k, result in ipairs(results) do
        assert.equal(0, lumat.ne(first[k], result):sum())
      end
    end
  end)

  it("takes no more scratch memory for a long sequence than for a short one", function()
    local output = suite.output_of [[
      local lumat = require "lumat"
      lumat.set_default { device = "cpu" }
      lumat.set_threads(2)
      local weight = lumat.ones(2, 2 * 9)
      for _, frames in ipairs { 10000, 100000 } do
        local x = lumat.ones(frames, 2)
        local y = x:conv1d(weight, nil, { kernel = 9, padding = 4 })
        local memory = lumat.memory()
        print(memory.peak - memory.in_use)
        x:free()
        y:free()
      end
    ]]
    local short, long = output:match("(%d+)\n(%d+)")
    assert(tonumber(short) > 0 and tonumber(long) < 1.5 * short, output)
  end)

  it("takes no scratch memory for the padding between taps or windows", function()
    local output = suite.output_of [[
      local lumat = require "lumat"
      lumat.set_default { device = "cpu" }
      local x, weight = lumat.ones(1, 64), lumat.ones(1, 9)
      for _, key in ipairs { "dilation", "stride" } do
        local loss, grads = lumat.grad(function()
          local opts = { size = { 8, 8 }, kernel = 3, padding = 10000, [key] = 10000 }
          return x:conv2d(weight, nil, opts):allsum()
        end, { x, weight })
        print(loss:item(), grads[1]:sum(), grads[2]:sum())
      end
      print(lumat.memory().peak < 1e6)
    ]]
    assert.equal("64\t64\t64\n9\t9\t9\ntrue", output)
  end)
end)

suite.on_cpu("a geometry that does not fit", function()
  local x, weight = lumat.ones(2, 12), lumat.ones(4, 9)
  local function conv2d(opts)
    opts.kernel = opts.kernel or 3
    return x:conv2d(weight, nil, opts)
  end
  -- stylua: ignore
  local mistakes = {
    { "x is 2x12, but an image of 4x4 with 1 channel is a row of 16",
      conv2d, { size = { 4, 4 } } },
    { "the kernel spans 5x3 pixels, but images of 2x6 are only 4x8 with their padding",
      conv2d, { size = { 2, 6 }, padding = 1, dilation = { 2, 1 } } },
    { "size must be {height, width}, got nil", conv2d, {} },
    { "size must have two entries, got 3", conv2d, { size = { 3, 4, 1 } } },
    { "the weight is 4x9", conv2d, { size = { 3, 4 }, kernel = 2 } },
    { "4 output channels do not divide into 3 groups", conv2d, { size = { 2, 2 }, groups = 3 } },
    { '"same" needs a stride of 1', conv2d, { size = { 3, 4 }, padding = "same", stride = 2 } },
    { "bias must be 1x4", lumat.conv2d, x, weight, x, { size = { 3, 4 }, kernel = 3 } },
    { "the kernel spans 9 rows, but sequence 2 has 2, and only 4 with its padding",
      lumat.conv1d, x:col(1), weight, nil, { lengths = { 0, 2 }, kernel = 9, padding = 1 } },
    { "x is 2x12, but the 4x9 weight takes 3 channels",
      lumat.conv1d, x, weight, nil, { kernel = 3 } },
    { "x is 2x12, but an image of 1x5", lumat.max_pool2d, x, { size = { 1, 5 }, kernel = 1 } },
    { "at most half of the 2x2 kernel, got 2x2",
      lumat.avg_pool2d, x, { size = { 3, 4 }, kernel = 2, padding = 2 } },
    { "gain must be a row whose length divides 12", lumat.batch_norm, x, weight:row(1), x },
    { "give both mean and var", lumat.batch_norm, x, x:row(1), x:row(1), nil, x:row(1) },
  }
  for _, mistake in ipairs(mistakes) do
    it("says: " .. mistake[1], function()
      suite.assert_fails(function()
        mistake[2](unpack(mistake, 3, table.maxn(mistake)))
      end, mistake[1])
    end)
  end
end)
