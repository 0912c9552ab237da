--- The options that make a constructor's result an operand for `matrix`.
---@param matrix lumat.Matrix
---@param dtype? lumat.DType in place of the matrix's own
---@return lumat.Placement
return function(matrix, dtype)
  return { dtype = dtype or matrix:dtype(), device = matrix:device() }
end
