--- Checks of the lists that describe packed sequences.
local check = require "lumat.check"

local sequences = {}

sequences.LIST = check.list("a list without holes")

--- The lengths of the sequences in `x`, where nil stands for one.
---@param call string
---@param lengths? integer[]
---@param x lumat.Matrix
---@return integer[]
function sequences.lengths(call, lengths, x)
  if lengths == nil then
    return { x:nrow() }
  end
  local total = 0
  for k, length in ipairs(check.argument(call, "lengths", lengths, sequences.LIST)) do
    if not check.COUNT.accepts(length) then
      check.argument(call, ("entry %d of lengths"):format(k), length, check.COUNT)
    end
    total = total + length
  end
  if total ~= x:nrow() then
    check.fail(call, "lengths add up to %.14g, but there are %d rows", total, x:nrow())
  end
  return lengths
end

return sequences
