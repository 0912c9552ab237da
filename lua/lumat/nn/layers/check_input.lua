local check = require "lumat.check"
local ncol_of = require("lumat.native").matrix_methods.ncol

--- Fails unless `x` has as many columns as `weight`. One column must not pass by broadcasting.
---@param layer nn.Class
---@param x lumat.Matrix
---@param weight lumat.Matrix
return function(layer, x, weight)
  local is_matrix, ncol = pcall(ncol_of, x)
  if not (is_matrix and ncol == weight:ncol()) then
    check.argument(layer.class_name, "the input", x, check.MATRIX)
    local format = "the input is %s, but the %s weight takes %d columns"
    check.fail(layer.class_name, format, check.shape(x), check.shape(weight), weight:ncol())
  end
end
