--- nn.accumulate_grads
local check = require "lumat.check"

local CALL = "nn.accumulate_grads"

--- Adds scale·grads to `total`, which starts as an empty table. Its matrices outlast scopes.
---@param total table<any, lumat.Matrix>
---@param grads table<any, lumat.Matrix>
---@param scale? number 1 unless given
---@return table<any, lumat.Matrix> total
return function(total, grads, scale, ...)
  check.matrices(CALL, "total", total)
  local keys = check.matrices(CALL, "grads", grads)
  scale = check.argument(CALL, "the scale", scale == nil and 1 or scale, check.NOT_NEGATIVE)
  check.no_more(CALL, ...)
  local firsts = {}
  for _, key in ipairs(keys) do
    if not total[key] then
      firsts[key] = grads[key] * scale
    elseif check.layout(total[key]) ~= check.layout(grads[key]) then
      local format = "the total of %s is %s, but its gradient is %s"
      local before, now = check.layout(total[key]), check.layout(grads[key])
      check.fail(CALL, format, check.describe(key), before, now)
    end
  end
  for _, key in ipairs(keys) do
    total[key] = firsts[key] and firsts[key]:keep()
      or total[key]:add(total[key], grads[key], 1, scale)
  end
  return total
end
