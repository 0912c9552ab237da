-- Convolution, pooling and batch normalization. spec/ops/convolution/ has the geometries around the
-- kernels' thresholds, with their gradients.
local Grid = require "spec.support.grid"
local reference = require "spec.support.references.reference"
local samplers = require "spec.support.samplers"
local tolerances = require "spec.support.tolerances"
local windows = require "spec.support.references.windows"

local function sampled(nrow, ncol)
  return samplers.grid(samplers.signed, nrow, ncol)
end

local function has_no_columns(_, ncol)
  return ncol == 0
end

local function convolved(...)
  return (windows.convolve(...))
end

-- A row is an image of one line, with one channel.
local function line_of(x)
  return { 1, math.max(x.ncol, 1) }
end

local conv2d = {
  name = "conv2d",
  inputs = function(nrow, ncol)
    return sampled(nrow, ncol), sampled(2, 3), sampled(1, 2)
  end,
  parameters = function(x)
    return { size = line_of(x), kernel = { 1, 3 }, stride = 2, padding = { 0, 1 } }
  end,
  refuses = has_no_columns,
  expect = convolved,
  tolerance = tolerances.product,
}

local conv1d = {
  name = "conv1d",
  inputs = function(nrow, ncol)
    return sampled(nrow, ncol), sampled(2, 2 * ncol), sampled(1, 2)
  end,
  parameters = function(x)
    local first = math.floor(x.nrow / 3)
    return { lengths = { first, x.nrow - first }, kernel = 2, padding = 1 }
  end,
  refuses = has_no_columns,
  expect = convolved,
  tolerance = tolerances.product,
}

local function pool(kind, sampler, tolerance)
  return {
    name = kind .. "_pool2d",
    inputs = { sampler },
    parameters = function(x)
      return { size = line_of(x), kernel = { 1, 3 }, padding = { 0, 1 } }
    end,
    expect = function(x, opts)
      return (windows.pool(kind, x, opts))
    end,
    tolerance = tolerance,
  }
end

local batch_norm = {
  name = "batch_norm",
  inputs = function(nrow, ncol)
    return sampled(nrow, ncol), sampled(1, ncol), sampled(1, ncol)
  end,
  parameters = { 0.25 },
  tolerance = tolerances.variance,
  expect = function(x, gain, bias, eps)
    local means, deviations = {}, {}
    for j = 1, x.ncol do
      means[j], deviations[j] = reference.mean(x:col(j)), (reference.var(x:col(j), 0) + eps) ^ 0.5
    end
    return Grid.new(x.nrow, x.ncol, function(i, j)
      local z, g, b = (x:at(i, j) - means[j]) / deviations[j], gain:at(1, j), bias:at(1, j)
      return z * g + b, (1 + math.abs(z)) * math.abs(g) + math.abs(b)
    end)
  end,
}

local cases = {
  conv2d,
  conv1d,
  pool("max", samplers.negative),
  pool("avg", samplers.signed, tolerances.sum),
  batch_norm,
}
for _, case in ipairs(cases) do
  case.without_out, case.shapes = true, {}
end
return cases
