--- lumat.each. Compiled code keeps the functions that it has called alive, and with the native
--- iterator its open files, so only the interpreter may call that.
local check = require "lumat.check"
local open = require("lumat.native").internal.each

---@param ... any the path, and the options
---@return fun(): string?, lumat.Matrix?
return function(...)
  local next_entry = check.relay(pcall(open, ...))
  local function iterator()
    return next_entry()
  end
  jit.off(iterator)
  return iterator
end
