--- Shapes as files store them: lists of any number of sizes.
local shapes = {}

--- The rows and columns of such a matrix: the first of several sizes, and the product of the rest.
---@param shape integer[]
---@return integer nrow
---@return integer ncol
function shapes.flattened(shape)
  local ncol = 1
  for k = #shape > 1 and 2 or 1, #shape do
    ncol = ncol * shape[k]
  end
  return #shape > 1 and shape[1] or 1, ncol
end

--- Such as "16x1x3x3". A scalar or a vector is shown as the matrix that holds it.
---@param shape integer[]
---@return string
function shapes.text(shape)
  return table.concat(#shape > 2 and shape or { shapes.flattened(shape) }, "x")
end

---@param shape integer[]
---@return string
function shapes.describe(shape)
  return ("a %s %s"):format(shapes.text(shape), #shape > 2 and "tensor" or "matrix")
end

--- A matrix stands for any shape that flattens to it. Two longer shapes must be equal, since
--- 16x3x3x8 has its values in another order than 16x8x3x3.
---@param a integer[]
---@param b integer[]
---@return boolean
function shapes.agree(a, b)
  if #a <= 2 or #b <= 2 then
    a, b = { shapes.flattened(a) }, { shapes.flattened(b) }
  end
  return shapes.text(a) == shapes.text(b)
end

return shapes
