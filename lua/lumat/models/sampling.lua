--- Chooses the next token from a row of logits.
local lumat = require "lumat"

-- A lower one would overflow the logits, and would choose no differently.
local LEAST_TEMPERATURE = 1e-20

--- Temperature, top-k and top-p apply in this order.
---@param logits lumat.Matrix
---@param opts { temperature: number, top_k: integer?, top_p: number }
---@return integer id
return function(logits, opts)
  if opts.temperature == 0 then
    return logits:rowargmax():item()
  end
  local ids
  if opts.top_k or opts.top_p < 1 then
    logits, ids = logits:rowtopk(math.min(opts.top_k or math.huge, logits:ncol()))
  end
  local probabilities = (logits / math.max(opts.temperature, LEAST_TEMPERATURE)):softmax()
  if opts.top_p < 1 then
    local before_last = lumat.lt(probabilities:rowcumsum(), opts.top_p):sum()
    probabilities = probabilities:cols(1, math.min(before_last + 1, probabilities:ncol()))
  end
  local choice = probabilities:rowsample():item()
  return ids and ids:get(1, choice) or choice
end
