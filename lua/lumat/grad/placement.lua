local placement = require "lumat.placement"

local GRADIENT_DTYPE = { half = "float", bfloat16 = "float" }

--- The options that make a constructor's result a gradient of `matrix`.
---@param matrix lumat.Matrix
---@return lumat.Placement
return function(matrix)
  return placement(matrix, GRADIENT_DTYPE[matrix:dtype()])
end
