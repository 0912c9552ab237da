--- lumat.autocast, and the precision in which the backward pass repeats a step.
local check = require "lumat.check"
local internal = require("lumat.native").internal

local swap = internal.swap_autocast

--- Nil for float and true for bfloat16. A recorded product has a userdata instead, which also holds
--- the factors that it rounded.
---@alias lumat.AutocastSetting userdata|true|nil

local autocast = {}

autocast.PRECISION = check.one_of { "bfloat16", "float" }

---@param outer lumat.AutocastSetting
---@param succeeded boolean
---@return any ...
local function restore(outer, succeeded, ...)
  swap(outer)
  if not succeeded then
    error(..., 0)
  end
  return ...
end

---@param setting lumat.AutocastSetting
---@param f function
---@return any ... the results of f
function autocast.under(setting, f, ...)
  return restore(swap(setting), pcall(f, ...))
end

---@return lumat.AutocastSetting
function autocast.current()
  local setting = swap(nil)
  swap(setting)
  return setting
end

---@param precision lumat.Precision
---@param f function
---@return any ... the results of f
function autocast.run(precision, f, ...)
  check.argument("lumat.autocast", "the precision", precision, autocast.PRECISION)
  check.argument("lumat.autocast", "f", f, check.CALLABLE)
  return autocast.under(precision == "bfloat16" or nil, f, ...)
end

return autocast
