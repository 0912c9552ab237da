--- A trained row for each index from 1 to `count`.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local weights = require "lumat.nn.weights"

local Embedding = Layer.class("Embedding")
Embedding.can_be_compact = true
Embedding.instead_of_q4 = "q8" -- no sum evens out the errors of a row that is taken

---@param count integer
---@param size integer
function Embedding:init(count, size, ...)
  self.count = check.argument("Embedding", "the count", count, check.SIZE)
  self.size = check.argument("Embedding", "the size", size, check.SIZE)
  check.no_more("Embedding", ...)
  self.weight = weights.normal(count, size)
end

---@return string
function Embedding:settings_text()
  return ("%d, %d"):format(self.count, self.size)
end

---@param idx lumat.Indices
---@return lumat.Matrix
function Embedding:forward(idx)
  return self.weight:take_rows(idx)
end

return Embedding
