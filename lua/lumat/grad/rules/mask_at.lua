local lumat = require("lumat.native").module
local placement = require "lumat.placement"

--- 1 where `positions`, a column or a row, points into `a`, and otherwise 0.
---@param a lumat.Matrix
---@param positions lumat.Matrix
---@param axis "row"|"col"
---@return lumat.Matrix
return function(a, positions, axis)
  local count = axis == "row" and a:ncol() or a:nrow()
  local numbers = lumat.arange(1, count, placement(a, "int"))
  local flags = lumat.empty(a:nrow(), a:ncol(), placement(a, "float"))
  return flags:eq(positions, axis == "row" and numbers or numbers:trans())
end
