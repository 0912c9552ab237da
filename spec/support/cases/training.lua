-- The fused operations of networks.
local Grid = require "spec.support.grid"
local reference = require "spec.support.reference"
local samplers = require "spec.support.samplers"
local tolerances = require "spec.support.tolerances"

-- A GPU group grows up to 2048 columns, and cuts a row of logits above 8192. The CPU threads from
-- 8192 elements, and renews a double's pivot after 512 columns.
local SHAPES = { { 259, 8 }, { 35, 65 }, { 5, 256 }, { 33, 513 }, { 2, 2049 }, { 2, 8193 } }

local cross_entropy = {
  name = "cross_entropy",
  inputs = { samplers.signed },
  tolerance = tolerances.softmax,
  shapes = SHAPES,
  parameters = function(logits)
    return samplers.indices(logits.nrow, logits.ncol)
  end,
  refuses = function(nrow, ncol)
    return nrow > 0 and ncol == 0
  end,
  expect = function(logits, labels)
    return Grid.new(logits.nrow, 1, function(i)
      local loss = reference.logsumexp(logits:row(i)) - logits:at(i, labels[i])
      return loss, 1 + loss
    end)
  end,
}

local function layer_norm(variant, factor_rows, eps, shapes)
  return {
    name = "layer_norm",
    variant = variant,
    parameters = { eps },
    tolerance = tolerances.variance,
    shapes = shapes,
    inputs = function(nrow, ncol)
      local function sampled(count)
        return samplers.grid(samplers.signed, count, ncol)
      end
      return sampled(nrow), sampled(factor_rows or nrow), sampled(factor_rows or nrow)
    end,
    expect = function(a, gain, bias)
      local mean, deviation
      return Grid.new(a.nrow, a.ncol, function(i, j)
        if j == 1 then
          mean = reference.mean(a:row(i))
          deviation = math.sqrt(reference.var(a:row(i), 0) + (eps or 1e-5))
        end
        local z, g, b =
          (a:at(i, j) - mean) / deviation, gain:broadcast_at(i, j), bias:broadcast_at(i, j)
        return z * g + b, (1 + math.abs(z)) * math.abs(g) + math.abs(b)
      end)
    end,
  }
end

return {
  cross_entropy,
  layer_norm("one gain for all rows", 1, nil, SHAPES),
  layer_norm("a gain for each row", nil, 0.25, {}),
}
