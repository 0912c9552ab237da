--- Where the gradient of one matrix accumulates. A first contribution is kept without a copy, and
--- later ones are added in place once the slot has a matrix that nothing else reads.
local lumat = require("lumat.native").module
local placement = require "lumat.placement"

---@class lumat.Slot
---@field matrix lumat.Matrix
---@field nrow integer
---@field ncol integer
---@field region? lumat.Region only for a parameter or a view of one
---@field gradient lumat.Matrix|false
---@field owns_gradient boolean
local Slot = {}
Slot.__index = Slot

---@param matrix lumat.Matrix
---@param nrow integer
---@param ncol integer
---@param region? lumat.Region
---@return lumat.Slot
function Slot.new(matrix, nrow, ncol, region)
  local self = {
    matrix = matrix,
    nrow = nrow,
    ncol = ncol,
    region = region,
    gradient = false,
    owns_gradient = false,
  }
  return setmetatable(self, Slot)
end

--- Undoes a broadcast by summing, and a reduction by repeating. The result is a new matrix.
---@param grad lumat.Matrix of another shape than the slot's
---@return lumat.Matrix
function Slot:fitted(grad)
  if self.nrow == 1 and grad:nrow() > 1 then
    grad = grad:colsum()
  end
  if self.ncol == 1 and grad:ncol() > 1 then
    grad = grad:rowsum()
  end
  if grad:nrow() == self.nrow and grad:ncol() == self.ncol then
    return grad
  end
  local repeated = self.matrix:create()
  return repeated:add(grad, repeated, 1, 0)
end

---@param grad lumat.Matrix
---@param is_owned boolean whether the slot may change or free it
function Slot:add(grad, is_owned)
  local nrow, ncol = grad:shape()
  local total = self.gradient
  if nrow ~= self.nrow or ncol ~= self.ncol then
    self:add(self:fitted(grad), true)
  elseif not total then
    self.gradient, self.owns_gradient = grad, is_owned
    return
  elseif self.owns_gradient then
    total:add(total, grad)
  else
    self.gradient, self.owns_gradient = total + grad, true
  end
  if is_owned then
    grad:free()
  end
end

--- The gradient so far, in gap-free memory of its own.
---@return lumat.Matrix
function Slot:own_gradient()
  local total = self.gradient
  if not total then
    total = lumat.zeros(self.nrow, self.ncol, placement(self.matrix))
  elseif not self.owns_gradient then
    total = total:clone()
  end
  self.gradient, self.owns_gradient = total, true
  return total
end

return Slot
