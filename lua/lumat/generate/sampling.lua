--- Samplers, which choose the next token from a row of logits, and the filters that they apply.
local check = require "lumat.check"
local internal = require("lumat.native").internal
local lumat = require "lumat"
local placement = require "lumat.placement"

local sampling = {}

---@alias lumat.Sampler fun(logits: lumat.Matrix): integer

--- Gives a row of logits in which the tokens that may not be drawn have -inf.
---@alias lumat.Filter fun(logits: lumat.Matrix): lumat.Matrix

-- A lower one would be 0 as a float, and would choose no differently.
local LEAST_TEMPERATURE = 1e-20
-- Sorting a whole vocabulary is slow, and a few tokens usually have most of the probability.
local FIRST_CANDIDATES, CANDIDATES_GROWTH = 64, 16
local GROUP_SIZE = 256

sampling.SEED = check.kind("a whole number within ±2^53", function(seed)
  return type(seed) == "number" and seed % 1 == 0 and math.abs(seed) <= 2 ^ 53
end)

--- Removes the tokens whose score is below the least. So tokens that tie stay or go together.
---@param logits lumat.Matrix
---@param scores lumat.Matrix
---@param least lumat.Matrix
---@return lumat.Matrix
local function keep_from(logits, scores, least)
  return lumat.where(lumat.lt(scores, least), -math.huge, logits)
end

---@param temperature number
---@return lumat.Filter
function sampling.temperature(temperature)
  check.argument("sampling.temperature", "the temperature", temperature, check.NOT_NEGATIVE)
  return function(logits)
    return (logits - logits:rowmax()) / math.max(temperature, LEAST_TEMPERATURE)
  end
end

--- Keeps so many likeliest tokens.
---@param count integer
---@return lumat.Filter
function sampling.top_k(count)
  check.argument("sampling.top_k", "the count", count, check.SIZE)
  return function(logits)
    return count < logits:ncol() and keep_from(logits, logits, logits:rowtopk(count):col(count))
      or logits
  end
end

--- Keeps the fewest tokens whose probabilities reach this sum.
---@param sum number
---@return lumat.Filter
function sampling.top_p(sum)
  check.argument("sampling.top_p", "the sum", sum, check.FRACTION)
  return function(logits)
    local probabilities, count = logits:softmax(), FIRST_CANDIDATES
    while true do
      local likeliest = probabilities:rowtopk(math.min(count, logits:ncol()))
      local needed = lumat.lt(likeliest:rowcumsum(), sum):sum() + 1
      if needed <= likeliest:ncol() then
        return keep_from(logits, probabilities, likeliest:col(needed))
      elseif count >= logits:ncol() then
        return logits
      end
      count = count * CANDIDATES_GROWTH
    end
  end
end

--- Keeps the tokens that have at least this share of the likeliest one's probability.
---@param share number
---@return lumat.Filter
function sampling.min_p(share)
  check.argument("sampling.min_p", "the share", share, check.FRACTION)
  return function(logits)
    return keep_from(logits, logits, logits:rowmax() + math.log(share))
  end
end

--- The sampler that takes the likeliest token.
---@type lumat.Sampler
function sampling.greedy(logits)
  return logits:rowargmax():item()
end

--- A function like lumat.rand, with a sequence of its own.
---@param seed integer
---@return fun(nrow: integer, ncol: integer, opts: lumat.Placement): lumat.Matrix
local function seeded_rand(seed)
  local draws = -1
  return function(nrow, ncol, opts)
    draws = draws + 1
    return internal.rand_at(nrow, ncol, opts, seed, draws)
  end
end

--- Draws a column in proportion to its weight, by Gumbel's trick. A running sum would give another
--- column whenever rounding shifts the weights before it, as a batch's other kernels do.
---@param weights lumat.Matrix
---@param rand function
---@return integer
local function draw(weights, rand)
  local doubles = placement(weights, "double")
  local times = -rand(1, weights:ncol(), doubles):log()
  return lumat.div_elem(weights:to(doubles), times):rowargmax():item()
end

--- Draws a group of tokens and then one of those, which takes few random numbers.
---@param probabilities lumat.Matrix
---@param rand function
---@return integer id
local function draw_by_groups(probabilities, rand)
  local count = probabilities:ncol()
  local whole = math.floor((count - 1) / GROUP_SIZE)
  local sums = lumat.concat_rows {
    probabilities:cols(1, whole * GROUP_SIZE):reshape(whole, GROUP_SIZE):rowsum(),
    probabilities:cols(whole * GROUP_SIZE + 1):rowsum(),
  }
  local before = (draw(sums:reshape(1, whole + 1), rand) - 1) * GROUP_SIZE
  return before + draw(probabilities:cols(before + 1, math.min(before + GROUP_SIZE, count)), rand)
end

--- A sampler that applies the filters in their order, and draws from what they leave.
---@param filters lumat.Filter[]
---@param seed? integer without which the draws follow lumat.seed
---@return lumat.Sampler
function sampling.random(filters, seed)
  check.argument("sampling.random", "filters", filters, check.FUNCTIONS)
  local rand = lumat.rand ---@type function
  if seed ~= nil then
    rand = seeded_rand(check.argument("sampling.random", "the seed", seed, sampling.SEED))
  end
  return function(logits)
    for _, filter in ipairs(filters) do
      logits = filter(logits)
    end
    return draw_by_groups(logits:softmax(), rand)
  end
end

return sampling
