--- nn.accuracy
local check = require "lumat.check"
local losses = require "lumat.nn.losses.elementwise"
local lumat = require "lumat"
local placement = require "lumat.placement"

local CALL = "nn.accuracy"

--- The fraction of rows whose largest logit is at their label. A row with a NaN counts as wrong.
---@param logits lumat.Matrix
---@param labels lumat.Indices as for nn.cross_entropy
---@return number
return function(logits, labels, ...)
  check.argument(CALL, "logits", logits, check.REAL_MATRIX)
  check.no_more(CALL, ...)
  if losses.are_probabilities(logits, labels) then
    ---@cast labels lumat.Matrix
    if check.shape(labels) ~= check.shape(logits) then
      check.fail(CALL, "shapes differ: %s and %s", check.shape(logits), check.shape(labels))
    end
    labels = labels:rowargmax()
  end
  check.relay(pcall(lumat.pick, logits:detach(), labels)) -- checks their count and range
  local doubles = placement(logits, "double")
  local wanted = type(labels) == "table" and lumat.matrix(labels, doubles) or labels:to(doubles)
  local largest = logits:detach():rowmax()
  local guesses = lumat.where(lumat.eq(largest, largest), logits:rowargmax():to(doubles), 0)
  return lumat.eq(guesses, wanted:clone():reshape(logits:nrow(), 1)):mean()
end
