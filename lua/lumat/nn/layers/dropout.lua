--- In training, zeroes each element with probability p, and scales the others to keep the mean.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local lumat = require "lumat"
local placement = require "lumat.placement"

local Dropout = Layer.class("Dropout")

---@param p? number 0.5 unless given
function Dropout:init(p, ...)
  self.p = check.argument("Dropout", "p", p == nil and 0.5 or p, check.FRACTION)
  check.no_more("Dropout", ...)
end

---@return string
function Dropout:settings_text()
  return tostring(self.p)
end

---@param x lumat.Matrix
---@return lumat.Matrix
function Dropout:forward(x)
  check.argument("Dropout", "the input", x, check.REAL_MATRIX)
  if not self.training or self.p == 0 then
    return x
  end
  local is_kept = lumat.ge(lumat.rand(x:nrow(), x:ncol(), placement(x)), self.p)
  -- mul_elem would turn a dropped infinity into NaN.
  return lumat.mul_grad(self.p < 1 and is_kept * (1 / (1 - self.p)) or is_kept, x)
end

return Dropout
