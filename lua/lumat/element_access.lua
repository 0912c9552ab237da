--- m[i][j], to read and to write. It is Lua because LuaJIT compiles a Lua __index away, and every
--- method call passes through it.
local element_access = {}

-- Keys that no script can name.
local MATRIX, ROW = {}, {}

local Row = {}

---@param j integer
---@return number
function Row:__index(j)
  return self[MATRIX]:get(self[ROW], j)
end

---@param j integer
---@param value number
function Row:__newindex(j, value)
  self[MATRIX]:set(self[ROW], j, value)
end

---@return string
function Row:__tostring()
  return ("accessor of row %s; m:row(i) gives a row as a matrix"):format(self[ROW])
end

---@param metatable table
---@param methods table<string, function>
function element_access.install(metatable, methods)
  function metatable.__index(matrix, key)
    if type(key) ~= "number" then
      return methods[key]
    end
    if not (key >= 1 and key <= matrix:nrow() and key % 1 == 0) then
      matrix:row(key) -- raises the error
    end
    return setmetatable({ [MATRIX] = matrix, [ROW] = key }, Row)
  end

  function metatable.__newindex(_, key)
    local message = "lumat: cannot assign to m[%s]; use m[i][j] = value or m:row(i):copy(source)"
    error(message:format(tostring(key)), 2)
  end
end

return element_access
