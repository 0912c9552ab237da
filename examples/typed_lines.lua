--- The lines of standard input that are not blank, trimmed. A terminal gets a prompt for each.
local ffi = require "ffi"

ffi.cdef "int isatty(int descriptor);"

local STANDARD_INPUT = 0

---@return string?
local function next_line()
  if ffi.C.isatty(STANDARD_INPUT) == 1 then
    io.stderr:write("> ")
  end
  local line = io.read()
  if line then
    return line:gsub("^\u{FEFF}", ""):match("%S.*%f[%s%z]") or next_line()
  end
end

return next_line
