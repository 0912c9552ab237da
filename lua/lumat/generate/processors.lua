--- Logit processors, which change a row of logits by what the sequence has so far.
local check = require "lumat.check"
local internal = require("lumat.native").internal
local lumat = require "lumat"
local placement = require "lumat.placement"

local processors = {}

---@alias lumat.LogitProcessor fun(logits: lumat.Matrix, ids: integer[]): lumat.Matrix

processors.BIASES = check.kind("a table from ids to numbers", function(biases)
  for id, bias in pairs(type(biases) == "table" and biases or {}) do
    if not (check.SIZE.accepts(id) and type(bias) == "number" and bias < math.huge) then
      return false
    end
  end
  return type(biases) == "table"
end)

--- A copy of the logits, in which those of some ids have been changed.
---@param logits lumat.Matrix
---@param ids integer[]
---@param change fun(column: lumat.Matrix): lumat.Matrix
---@return lumat.Matrix
local function changed_at(logits, ids, change)
  local column = logits:clone():reshape(logits:ncol(), 1)
  internal.put_rows(ids, column, change(column:take_rows(ids)))
  return column:reshape(logits:shape())
end

--- Makes each of the ids less likely, however often it occurs.
---@param penalty number
---@return lumat.LogitProcessor
function processors.repetition_penalty(penalty)
  check.argument("processors.repetition_penalty", "the penalty", penalty, check.POSITIVE)
  return function(logits, ids)
    return changed_at(logits, ids, function(seen)
      return lumat.where(lumat.lt(seen, 0), seen * penalty, seen / penalty)
    end)
  end
end

--- Adds a number to the logit of each of these ids.
---@param biases table<integer, number>
---@return lumat.LogitProcessor
function processors.logit_bias(biases)
  check.argument("processors.logit_bias", "the biases", biases, processors.BIASES)
  local ids, addends = {}, {}
  for id, bias in pairs(biases) do
    ids[#ids + 1], addends[#addends + 1] = id, bias
  end
  return function(logits)
    return changed_at(logits, ids, function(biased)
      return biased + lumat.matrix({ addends }, placement(biased)):reshape(#ids, 1)
    end)
  end
end

--- The same processor, but it fails if no token could be drawn from its result.
---@param process lumat.LogitProcessor
---@param call string
---@param name string of its option
---@return lumat.LogitProcessor
function processors.checked(process, call, name)
  return function(logits, ids)
    local width, result = logits:ncol(), process(logits, ids)
    if
      not (check.REAL_MATRIX.accepts(result) and result:nrow() == 1 and result:ncol() == width)
    then
      local format = "%s must return a row of %d logits, got %s"
      check.fail(call, format, name, width, check.describe(result))
    end
    local largest = result:max()
    if largest == -math.huge then
      check.fail(call, "%s leaves no token to draw", name)
    elseif largest ~= largest or largest == math.huge then
      check.fail(call, "%s has made a logit %s", name, largest)
    end
    return result
  end
end

return processors
