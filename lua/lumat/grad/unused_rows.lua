--- Keeps a row of NaN that `where` has left out from spoiling the gradients. Its own gradient is 0,
--- but a product or a softmax would multiply that by the NaN. Masking such rows takes extra passes,
--- so the backward pass starts on it only once it has seen `where` drop what is not finite.
local lumat = require("lumat.native").module

local unused_rows = {}

--- The inputs of `where` that have yet to be looked at, which waits for a GPU.
---@type lumat.Matrix[]
local suspects = {}
local is_masking = false

--- Called at both ends of a backward pass.
function unused_rows.reset()
  suspects, is_masking = {}, false
end

---@return boolean
local function needs_masking()
  while suspects[1] and not is_masking do
    is_masking = table.remove(suspects):sum() * 0 ~= 0
  end
  return is_masking
end

--- Called before the matrices of steps that have been taken are freed.
function unused_rows.settle()
  needs_masking()
end

---@param rule lumat.Rule
---@param backward function
---@return lumat.Rule
local function with_backward(rule, backward)
  local copy = {}
  for key, value in pairs(rule) do
    copy[key] = value
  end
  copy.backward = backward
  return copy
end

---@param rule lumat.Rule that of `where`
---@return lumat.Rule
local function watching(rule)
  local backward = assert(rule.backward)
  return with_backward(rule, function(step, grad, cond, a, b)
    suspects[#suspects + 1] = step.needs[2] and a or nil
    suspects[#suspects + 1] = step.needs[3] and b or nil
    return backward(step, grad, cond, a, b)
  end)
end

---@param is_used lumat.Matrix
---@param first lumat.Matrix|false
local function with_first_masked(is_used, first, ...)
  return first and lumat.where(is_used, first, 0), ...
end

---@param rule lumat.Rule
---@param keeps_rows_apart fun(...: any): boolean given the call's arguments
---@return lumat.Rule
local function masking(rule, keeps_rows_apart)
  local backward = assert(rule.backward)
  return with_backward(rule, function(step, grad, x, ...)
    if not ((suspects[1] or is_masking) and keeps_rows_apart(x, ...) and needs_masking()) then
      return backward(step, grad, x, ...)
    end
    local is_used = grad:rownorm()
    return with_first_masked(is_used, backward(step, grad, lumat.where(is_used, x, 0), ...))
  end)
end

--- For each call, whether a row of its result depends on that row of its first input alone.
---@type table<string, fun(...: any): boolean>
local KEEPS_ROWS_APART = {
  __mul = function(a, b)
    return type(a) ~= "number" and type(b) ~= "number"
  end,
  mul = function(_, _, _, _, ta)
    return ta ~= "T"
  end,
  batch_norm = function(_, _, _, _, mean)
    return mean ~= nil
  end,
}
for name in ("linear conv2d softmax logsoftmax cross_entropy layer_norm rms_norm"):gmatch("%S+") do
  KEEPS_ROWS_APART[name] = function()
    return true
  end
end

---@param rules table<string, lumat.Rule>
function unused_rows.extend(rules)
  rules.where = watching(rules.where)
  for name, keeps_rows_apart in pairs(KEEPS_ROWS_APART) do
    rules[name] = masking(rules[name], keeps_rows_apart)
  end
end

return unused_rows
