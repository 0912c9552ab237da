--- Where the gradient of one matrix accumulates. A first contribution is kept without a copy, and
--- later ones are added in place once the slot has a matrix that nothing else reads.
local core = require "lumat.native"
local gradient_placement = require "lumat.grad.placement"

local lumat, add_into, free = core.module, core.matrix_methods.add, core.matrix_methods.free

---@class lumat.Slot
---@field output lumat.Matrix a step's, or else a parameter or a view of one
---@field nrow integer
---@field ncol integer
---@field region? lumat.Region only for a parameter or a view of one
---@field gradient lumat.Matrix|false
---@field owns_gradient boolean
local Slot = {}
Slot.__index = Slot

--- Makes a slot of a table, which may be a step as well.
---@param self table
---@param output lumat.Matrix
---@param nrow integer
---@param ncol integer
---@return lumat.Slot
function Slot.init(self, output, nrow, ncol)
  self.output, self.nrow, self.ncol = output, nrow, ncol
  self.gradient, self.owns_gradient = false, false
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
  local repeated = self.output:create()
  return repeated:add(grad, repeated, 1, 0)
end

---@param grad lumat.Matrix
---@param nrow integer its shape
---@param ncol integer
---@param is_owned boolean whether the slot may change or free it
function Slot:add(grad, nrow, ncol, is_owned)
  local total = self.gradient
  if nrow ~= self.nrow or ncol ~= self.ncol then
    self:add(self:fitted(grad), self.nrow, self.ncol, true)
  elseif not total then
    self.gradient, self.owns_gradient = grad, is_owned
    return
  elseif self.owns_gradient then
    add_into(total, total, grad)
  elseif is_owned then
    self.gradient, self.owns_gradient = add_into(grad, total, grad), true
    return
  else
    self.gradient, self.owns_gradient = total + grad, true
  end
  if is_owned then
    free(grad)
  end
end

--- The next gradient then gets this one's block while it is in cache.
function Slot:drop_gradient()
  if self.owns_gradient then
    free(self.gradient)
  end
end

--- The gradient so far, in gap-free memory of its own.
---@return lumat.Matrix
function Slot:own_gradient()
  local total = self.gradient
  if not total then
    total = lumat.zeros(self.nrow, self.ncol, gradient_placement(self.output))
  elseif not self.owns_gradient then
    total = total:clone()
  end
  self.gradient, self.owns_gradient = total, true
  return total
end

return Slot
