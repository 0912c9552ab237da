--- m[i][j], to read and to write. It is Lua because LuaJIT compiles a Lua __index away, and every
--- method call passes through it. Elements go through the FFI, since a call of a native method from
--- a metamethod would leave the whole loop to the interpreter.
local causes = require "lumat.causes"
local core = require "lumat.native"
local ffi = require "ffi"

local methods = core.matrix_methods

local addresses = { core.internal.element_functions() }

---@param ctype string
---@param k integer
---@return any
local function native(ctype, k)
  return ffi.cast(ctype, addresses[k])
end

local session = native("void*", 1)
local has_row = native("bool (*)(void* matrix, double i)", 2)
local read = native("double (*)(void* session, void* matrix, double i, double j)", 3)
local write = native("bool (*)(void* session, void* matrix, double i, double j, double value)", 4)

--- What m[i] gives.
---@class lumat.RowAccessor
---@field _matrix lumat.Matrix
---@field _row integer
local Row = {}

---@param j integer
---@return number
function Row:__index(j)
  if type(j) == "number" then
    local value = read(session, self._matrix, self._row, j)
    if value == value then
      return value
    end
  end
  return methods.get(self._matrix, self._row, j)
end

---@param j integer
---@param value number
function Row:__newindex(j, value)
  local are_numbers = type(j) == "number" and type(value) == "number"
  if not (are_numbers and write(session, self._matrix, self._row, j, value)) then
    return methods.set(self._matrix, self._row, j, value)
  end
end

---@return string
function Row:__tostring()
  return ("accessor of row %s; m:row(i) gives a row as a matrix"):format(self._row)
end

local element_access = {}

---@param matrix lumat.Matrix
---@param key any
---@return any
function element_access.index(matrix, key)
  if type(key) ~= "number" then
    return methods[key]
  elseif not has_row(matrix, key) then
    return methods.row(matrix, key) -- raises the error
  end
  return (setmetatable({ _matrix = matrix, _row = key }, Row))
end

---@param key any
function element_access.refuse_assignment(_, key)
  local message = "lumat: cannot assign to m[%s]; use m[i][j] = value or m:row(i):copy(source)"
  error(causes.tagged(nil, message:format(tostring(key))), 2)
end

return element_access
