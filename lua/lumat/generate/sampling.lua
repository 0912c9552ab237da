--- Samplers, which choose the next token from a row of logits, and the filters that they apply.
local check = require "lumat.check"
local lumat = require "lumat"

local sampling = {}

---@alias lumat.Sampler fun(logits: lumat.Matrix): integer

--- Takes and gives the logits of the tokens that may still be drawn. With `ids`, a row that names
--- those tokens, the likeliest come first. Without it, they are all tokens in their own order.
---@alias lumat.Filter fun(logits: lumat.Matrix, ids?: lumat.Matrix): lumat.Matrix, lumat.Matrix?

-- A lower one would overflow the logits, and would choose no differently.
local LEAST_TEMPERATURE = 1e-20

---@param count number
---@param logits lumat.Matrix
---@param ids? lumat.Matrix
---@return lumat.Matrix logits, lumat.Matrix ids
local function likeliest(count, logits, ids)
  count = math.min(count, logits:ncol())
  if ids then
    return logits:cols(1, count), ids:cols(1, count)
  end
  return logits:rowtopk(count)
end

---@param temperature number
---@return lumat.Filter
function sampling.temperature(temperature)
  check.argument("sampling.temperature", "the temperature", temperature, check.NOT_NEGATIVE)
  return function(logits, ids)
    return logits / math.max(temperature, LEAST_TEMPERATURE), ids
  end
end

--- Keeps so many likeliest tokens.
---@param count integer
---@return lumat.Filter
function sampling.top_k(count)
  check.argument("sampling.top_k", "the count", count, check.SIZE)
  return function(logits, ids)
    return likeliest(count, logits, ids)
  end
end

--- Keeps the fewest tokens whose probabilities reach this sum.
---@param sum number
---@return lumat.Filter
function sampling.top_p(sum)
  check.argument("sampling.top_p", "the sum", sum, check.FRACTION)
  return function(logits, ids)
    logits, ids = likeliest(math.huge, logits, ids)
    return likeliest(lumat.lt(logits:softmax():rowcumsum(), sum):sum() + 1, logits, ids)
  end
end

--- The sampler that takes the likeliest token.
---@type lumat.Sampler
function sampling.greedy(logits)
  return logits:rowargmax():item()
end

--- A sampler that applies the filters in their order, and draws from what they leave.
---@param filters lumat.Filter[]
---@return lumat.Sampler
function sampling.random(filters)
  check.argument("sampling.random", "filters", filters, check.FUNCTIONS)
  return function(logits)
    local ids
    for _, filter in ipairs(filters) do
      logits, ids = filter(logits, ids)
    end
    local choice = logits:softmax():rowsample():item()
    return ids and ids:get(1, choice) or choice
  end
end

return sampling
