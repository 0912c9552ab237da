--- Chooses the next token from a row of logits.
local lumat = require "lumat"
local placement = require "lumat.placement"

local sampling = {}

---@alias lumat.Drawing { temperature: number, top_k: integer?, top_p: number? }

-- A lower one would overflow the logits, and would choose no differently.
local LEAST_TEMPERATURE = 1e-20

--- Makes each of the ids less likely, however often it occurs.
---@param logits lumat.Matrix
---@param ids integer[]
---@param penalty number
---@return lumat.Matrix
function sampling.penalized(logits, ids, penalty)
  if penalty == 1 then
    return logits
  end
  local counts = lumat.ones(#ids, 1, placement(logits)):sum_rows_by(ids, logits:ncol())
  local lowered = lumat.where(lumat.lt(logits, 0), logits * penalty, logits / penalty)
  return lumat.where(counts:reshape(logits:shape()), lowered, logits)
end

--- Temperature, top-k and top-p apply in this order.
---@param logits lumat.Matrix
---@param drawing lumat.Drawing
---@return integer id
function sampling.draw(logits, drawing)
  if drawing.temperature == 0 then
    return logits:rowargmax():item()
  end
  local top_p, ids = drawing.top_p or 1, nil
  if drawing.top_k or top_p < 1 then
    logits, ids = logits:rowtopk(math.min(drawing.top_k or math.huge, logits:ncol()))
  end
  local probabilities = (logits / math.max(drawing.temperature, LEAST_TEMPERATURE)):softmax()
  if top_p < 1 then
    local before_last = lumat.lt(probabilities:rowcumsum(), top_p):sum()
    probabilities = probabilities:cols(1, math.min(before_last + 1, probabilities:ncol()))
  end
  local choice = probabilities:rowsample():item()
  return ids and ids:get(1, choice) or choice
end

return sampling
