-- The fused operations of networks.
local Grid = require "spec.support.grid"
local reference = require "spec.support.references.reference"
local samplers = require "spec.support.samplers"
local shapes = require "spec.support.shapes"
local tolerances = require "spec.support.tolerances"

local cross_entropy = {
  name = "cross_entropy",
  inputs = { samplers.signed },
  tolerance = tolerances.softmax,
  shapes = shapes.held_rows,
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

local function layer_norm(variant, factor_rows, eps, threshold_shapes)
  return {
    name = "layer_norm",
    variant = variant,
    parameters = { eps },
    tolerance = tolerances.variance,
    shapes = threshold_shapes,
    inputs = function(nrow, ncol)
      local function sampled(count)
        return samplers.grid(samplers.signed, count, ncol)
      end
      return sampled(nrow), sampled(factor_rows or nrow), sampled(factor_rows or nrow)
    end,
    expect = function(a, gain, bias, given_eps)
      local mean, deviation
      return Grid.new(a.nrow, a.ncol, function(i, j)
        if j == 1 then
          mean = reference.mean(a:row(i))
          deviation = math.sqrt(reference.var(a:row(i), 0) + (given_eps or 1e-5))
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
  layer_norm("one gain for all rows", 1, nil, shapes.held_rows),
  layer_norm("a gain for each row", nil, 0.25, {}),
}
