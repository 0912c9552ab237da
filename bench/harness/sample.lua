--- The answer to the request `sample`: a matrix's elements at positions counted from 0 along rows.
---@param matrix lumat.Matrix
---@param positions string[]
---@return number[]
return function(matrix, positions)
  local flat, values = matrix:reshape(1, matrix:nrow() * matrix:ncol()), {}
  for k, position in ipairs(positions) do
    values[k] = flat:get(1, tonumber(position) + 1)
  end
  return values
end
