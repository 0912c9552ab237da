-- The gradient kernels of the fused operations, at sizes that central differences cannot afford.
local Grid = require "spec.support.grid"
local lumat = require "lumat"
local reference = require "spec.support.references.reference"
local samplers = require "spec.support.samplers"
local suite = require "spec.support.suite"

local SHAPES = { { 1, 1 }, { 259, 7 }, { 35, 65 }, { 17, 513 }, { 2, 8197 }, { 2, 57861 } }
local TOLERANCE = { float = 5e-5, double = 1e-12 }

suite.on_each_placement("the fused gradient", function(opts)
  -- A grid, and a view with gaps that holds the same values.
  local function sampled(nrow, ncol)
    local grid = samplers.grid(samplers.signed, nrow, ncol)
    grid:round_to(opts.dtype)
    return grid, lumat.full(nrow, ncol + 1, 0 / 0, opts):cols(2):copy(grid:to_matrix(opts))
  end

  local function assert_gradient(expected_row, compute, input, grad)
    local _, grads = lumat.grad(function()
      return lumat.mul_elem(compute(), grad):allsum()
    end, { input })
    local rows = {}
    for i = 1, input:nrow() do
      rows[i] = expected_row(i)
    end
    suite.assert_matrix(rows, grads[1], TOLERANCE[opts.dtype])
  end

  before_each(function()
    math.randomseed(5)
  end)

  it("of cross_entropy is grad·(softmax − onehot)", function()
    for _, shape in ipairs(SHAPES) do
      local x, logits = sampled(unpack(shape))
      local e, grad = sampled(x.nrow, 1)
      local labels = samplers.indices(x.nrow, x.ncol)
      assert_gradient(function(i)
        local row = x:row(i)
        local total = reference.logsumexp(row)
        for j = 1, #row do
          row[j] = e:at(i, 1) * (math.exp(row[j] - total) - (j == labels[i] and 1 or 0))
        end
        return row
      end, function()
        return logits:cross_entropy(labels)
      end, logits, grad)
    end
  end)

  it("of layer_norm follows the chain rule through the mean and the variance", function()
    for _, shape in ipairs(SHAPES) do
      local x, input = sampled(unpack(shape))
      local e, grad = sampled(unpack(shape))
      local g, gain = sampled(1, x.ncol)
      assert_gradient(function(i)
        local mean, variance = reference.mean(x:row(i)), reference.var(x:row(i), 0) + 0.5
        local by_mean, by_variance = 0, 0
        for j = 1, x.ncol do
          by_mean = by_mean - e:at(i, j) * g:at(1, j) / variance ^ 0.5
          by_variance = by_variance
            - e:at(i, j) * g:at(1, j) * (x:at(i, j) - mean) / variance ^ 1.5 / 2
        end
        return Grid.new(1, x.ncol, function(_, j)
          local indirect = (by_mean + by_variance * 2 * (x:at(i, j) - mean)) / x.ncol
          return e:at(i, j) * g:at(1, j) / variance ^ 0.5 + indirect
        end).values
      end, function()
        return lumat.layer_norm(input, gain, gain, 0.5)
      end, input, grad)
    end
  end)
end)
