--- A progress bar on standard error, drawn only if that is a terminal.
local ffi = require "ffi"

ffi.cdef "int isatty(int descriptor);"

local STANDARD_ERROR = 2
local WIDTH = 30
local CLEAR_LINE = "\r\27[K"

local is_terminal = ffi.C.isatty(STANDARD_ERROR) == 1

--- Returns a function to call after each of `total` steps. The last call wipes the bar.
---@param label string
---@param total integer
---@return fun()
return function(label, total)
  local done, shown = 0, nil
  return function()
    done = done + 1
    local percent = math.floor(100 * done / total)
    if not is_terminal or percent == shown then
      return
    end
    shown = percent
    local filled = math.floor(WIDTH * done / total)
    local bar = ("%s [%s%s] %d%%"):format(
      label,
      ("#"):rep(filled),
      (" "):rep(WIDTH - filled),
      percent
    )
    io.stderr:write(CLEAR_LINE, done < total and bar or "")
  end
end
