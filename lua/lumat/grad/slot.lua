--- Where the gradient of one matrix gathers. A first share is kept without a copy, and later ones
--- are added in place once the slot has a matrix that nothing else reads.
local lumat = require("lumat.native").module
local placement = require "lumat.placement"

---@class lumat.Slot
---@field matrix lumat.Matrix
---@field region? lumat.Region only for a parameter or a view of one
---@field gradient? lumat.Matrix
---@field owns_gradient? boolean
local Slot = {}
Slot.__index = Slot

---@param matrix lumat.Matrix
---@param region? lumat.Region
---@return lumat.Slot
function Slot.new(matrix, region)
  return setmetatable({ matrix = matrix, region = region }, Slot)
end

--- Undoes a broadcast by summing, and a reduction by repeating.
---@param share lumat.Matrix
---@return lumat.Matrix
function Slot:fitted(share)
  local nrow, ncol = self.matrix:shape()
  if nrow == 1 and share:nrow() > 1 then
    share = share:colsum()
  end
  if ncol == 1 and share:ncol() > 1 then
    share = share:rowsum()
  end
  if share:nrow() == nrow and share:ncol() == ncol then
    return share
  end
  local repeated = self.matrix:create()
  return repeated:add(share, repeated, 1, 0)
end

---@param share lumat.Matrix
---@param is_given boolean whether the slot may keep, change or free the share
function Slot:add(share, is_given)
  if not self.gradient then
    self.gradient, self.owns_gradient = share, is_given
    return
  end
  if self.owns_gradient then
    self.gradient:add(self.gradient, share)
  else
    self.gradient, self.owns_gradient = self.gradient + share, true
  end
  if is_given then
    share:free()
  end
end

--- The gradient so far, in gap-free memory of its own.
---@return lumat.Matrix
function Slot:own_gradient()
  if not self.gradient then
    self.gradient = lumat.zeros(self.matrix:nrow(), self.matrix:ncol(), placement(self.matrix))
  elseif not self.owns_gradient then
    self.gradient = self.gradient:clone()
  end
  self.owns_gradient = true
  return self.gradient
end

return Slot
