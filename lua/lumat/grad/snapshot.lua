--- A copy of a call's options and of their lists, which the script may change after the call.
---@generic T
---@param value T
---@return T
local function snapshot(value)
  if type(value) ~= "table" then
    return value
  end
  local copy = {}
  for key, entry in next, value do
    copy[key] = snapshot(entry)
  end
  return copy
end

return snapshot
