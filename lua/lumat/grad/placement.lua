local dtypes = require "lumat.dtypes"
local placement = require "lumat.placement"

--- The options that make a constructor's result a gradient of `matrix`.
---@param matrix lumat.Matrix
---@return lumat.Placement
return function(matrix)
  return placement(matrix, dtypes.kind(matrix:dtype()) == "compact" and "float" or nil)
end
