--- A nerv matrix: a lumat matrix together with its class.
local object = { has_early_indexing = false }

---@class nerv.Matrix
---@field matrix lumat.Matrix the matrix underneath
---@field class nerv.Class
---@field is_row boolean whether it came from m[i], so that its own [j] is an element
---@field fmt string how tostring writes an element
---@field [integer] any a row, or a row's element
---@operator add(nerv.Matrix): nerv.Matrix
---@operator sub(nerv.Matrix): nerv.Matrix
---@operator mul(nerv.Matrix): nerv.Matrix

---@param class nerv.Class
---@param matrix lumat.Matrix of the class's dtype
---@param is_row? boolean
---@return nerv.Matrix
function object.wrap(class, matrix, is_row)
  return setmetatable({ matrix = matrix, class = class, is_row = is_row or false }, class.metatable)
end

--- Wraps a fresh result of any dtype, such as positions, which nerv keeps in reals.
---@param class nerv.Class
---@param matrix lumat.Matrix
---@return nerv.Matrix
function object.convert(class, matrix)
  return object.wrap(class, matrix:to { dtype = class.placement.dtype })
end

--- Never shares storage, so that a script means the same with a GPU and without.
---@param class nerv.Class
---@param matrix lumat.Matrix
---@return nerv.Matrix
function object.copy_as(class, matrix)
  local converted = matrix:to(class.placement)
  return object.wrap(class, converted == matrix and matrix:clone() or converted)
end

--- Whether m[j] is an element, and not a row.
---@param m nerv.Matrix
---@return boolean
function object.is_vector(m)
  return m.is_row or object.has_early_indexing and m.matrix:nrow() == 1
end

---@param value any
---@return boolean
function object.is_matrix(value)
  local class = type(value) == "table" and rawget(value, "class")
  return type(class) == "table" and getmetatable(value) == (class.metatable or false)
end

return object
