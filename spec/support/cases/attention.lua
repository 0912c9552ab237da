-- attention, rope and rms_norm. spec/ops/attention/attention_spec.lua has the larger attentions.
local Grid = require "spec.support.grid"
local reference = require "spec.support.references.reference"
local samplers = require "spec.support.samplers"
local tolerances = require "spec.support.tolerances"

local function sampled(nrow, ncol)
  return samplers.grid(samplers.signed, nrow, ncol)
end

-- For each row: the number of its sequence, and its position there.
local function places(lengths)
  local list = {}
  for sequence, length in ipairs(lengths) do
    for position = 1, length do
      list[#list + 1] = { sequence = sequence, position = position }
    end
  end
  return list
end

-- Three sequences, of which the second is empty.
local function split(nrow)
  local third = math.floor(nrow / 3)
  return { third, 0, nrow - third }
end

local function expect_attention(q, k, v, opts)
  opts = opts or { heads = 1, kv_heads = 1, lengths = { q.nrow }, key_lengths = { k.nrow } }
  local size, value_size = q.ncol / opts.heads, v.ncol / opts.kv_heads
  local queries, keys = places(opts.lengths), places(opts.key_lengths)

  local function weights_of(i, head, kv_head)
    local sequence, weights, sum = queries[i].sequence, {}, 0
    local lead = opts.causal and opts.key_lengths[sequence] - opts.lengths[sequence] or math.huge
    for j, key in ipairs(keys) do
      local score = 0
      for c = 1, size do
        score = score + q:at(i, head * size + c) * k:at(j, kv_head * size + c)
      end
      local is_seen = key.sequence == sequence and key.position <= queries[i].position + lead
      weights[j] = is_seen and math.exp(score * (opts.scale or size ^ -0.5)) or 0
      sum = sum + weights[j]
    end
    return weights, sum > 0 and sum or 1
  end

  local weights, sum
  return Grid.new(q.nrow, opts.heads * value_size, function(i, col)
    local head, c = math.floor((col - 1) / value_size), (col - 1) % value_size + 1
    local kv_head, mixed, scale = math.floor(head * opts.kv_heads / opts.heads), 0, 0
    if c == 1 then
      weights, sum = weights_of(i, head, kv_head)
    end
    for j, weight in ipairs(weights) do
      local term = weight / sum * v:at(j, kv_head * value_size + c)
      mixed, scale = mixed + term, scale + math.abs(term)
    end
    return mixed, scale
  end)
end

local attention = {
  name = "attention",
  variant = "by default",
  tolerance = tolerances.softmax,
  shapes = {},
  expect = expect_attention,
  inputs = function(nrow, ncol)
    local keys = (nrow + ncol) % 6 + 1
    return samplers.grid(samplers.fraction, nrow, ncol), sampled(keys, ncol), sampled(keys, ncol)
  end,
}

local grouped_attention = {
  name = "attention",
  variant = "causal, of packed sequences and shared key heads",
  tolerance = tolerances.softmax,
  shapes = {},
  expect = expect_attention,
  inputs = function(nrow, ncol)
    local q = samplers.grid(samplers.fraction, nrow, 2 * ncol)
    return q, sampled(nrow + 1, ncol), sampled(nrow + 1, math.ceil(ncol / 2))
  end,
  parameters = function(q, k)
    local lengths, key_lengths = split(q.nrow), split(k.nrow)
    return {
      heads = 2,
      kv_heads = 1,
      causal = true,
      scale = -0.25,
      lengths = lengths,
      key_lengths = key_lengths,
    }
  end,
}

local function expect_rope(a, opts)
  opts = opts or {}
  local size, rows = a.ncol / (opts.heads or 1), places(opts.lengths or { a.nrow })
  return Grid.new(a.nrow, a.ncol, function(i, j)
    local c, apart = (j - 1) % size, opts.interleaved and 1 or size / 2
    local pair = opts.interleaved and math.floor(c / 2) or c % apart
    local sign = math.floor(c / apart) % 2 == 0 and -1 or 1
    local position = rows[i].position - 1 + (opts.first or 1) - 1
    local angle = position * (opts.base or 10000) ^ (-2 * pair / size)
    local own, other = a:at(i, j), a:at(i, j - sign * apart)
    local scale = (math.abs(own) + math.abs(other)) * (1 + angle / 100)
    return own * math.cos(angle) + sign * other * math.sin(angle), scale
  end)
end

local function rope(variant, heads, parameters)
  return {
    name = "rope",
    variant = variant,
    parameters = parameters,
    tolerance = { float = 5e-7, double = 1e-13 },
    shapes = { { 131, 130 / heads } },
    expect = expect_rope,
    inputs = function(nrow, ncol)
      return sampled(nrow, 2 * heads * ncol)
    end,
  }
end

local function rms_norm(variant, gain_rows, eps, shapes)
  return {
    name = "rms_norm",
    variant = variant,
    parameters = { eps },
    tolerance = tolerances.sum,
    shapes = shapes,
    inputs = function(nrow, ncol)
      return sampled(nrow, ncol), sampled(gain_rows or nrow, ncol)
    end,
    expect = function(a, gain)
      local rms
      return Grid.new(a.nrow, a.ncol, function(i, j)
        if j == 1 then
          rms = math.sqrt(reference.norm(a:row(i)) ^ 2 / a.ncol + (eps or 1e-6))
        end
        return gain:broadcast_at(i, j) * a:at(i, j) / rms
      end)
    end,
  }
end

return {
  attention,
  grouped_attention,
  rope("by default", 1),
  rope("interleaved, of packed sequences", 2, function(a)
    return { heads = 2, base = 50, first = 7, interleaved = true, lengths = split(a.nrow) }
  end),
  -- A GPU holds a row in registers up to 4097 doubles or 8195 floats.
  rms_norm("one gain for all rows", 1, nil, { { 259, 65 }, { 2, 4097 }, { 2, 8196 } }),
  rms_norm("a gain for each row", nil, 0.25, {}),
}
