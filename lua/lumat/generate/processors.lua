--- Logit processors, which change a row of logits by what the sequence has so far.
local check = require "lumat.check"
local lumat = require "lumat"
local placement = require "lumat.placement"

local processors = {}

---@alias lumat.LogitProcessor fun(logits: lumat.Matrix, ids: integer[]): lumat.Matrix

--- Makes each of the ids less likely, however often it occurs.
---@param penalty number
---@return lumat.LogitProcessor
function processors.repetition_penalty(penalty)
  check.argument("processors.repetition_penalty", "the penalty", penalty, check.POSITIVE)
  return function(logits, ids)
    local counts = lumat.ones(#ids, 1, placement(logits)):sum_rows_by(ids, logits:ncol())
    local lowered = lumat.where(lumat.lt(logits, 0), logits * penalty, logits / penalty)
    return lumat.where(counts:reshape(logits:shape()), lowered, logits)
  end
end

return processors
