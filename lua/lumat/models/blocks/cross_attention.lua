--- Attention from a decoder's positions to an encoder's, whose keys and values are computed once.
local Block = require "lumat.models.blocks.block"
local check = require "lumat.check"
local lumat = require "lumat"
local nn = require "lumat.nn"
local project = require "lumat.models.blocks.project"

local CrossAttention = nn.class("CrossAttention", Block)

CrossAttention.DESCRIPTION = {
  query = Block.REQUIRED_PART,
  key = Block.REQUIRED_PART,
  value = Block.REQUIRED_PART,
  output = Block.REQUIRED_PART,
  dropout = Block.PART, -- of the output
  heads = { check.SIZE, required = true },
  scale = { check.POSITIVE },
  attention_dropout = { check.FRACTION, 0 }, -- of the weights
}

---@alias lumat.LayerMemory { keys: lumat.Matrix, values: lumat.Matrix }

---@param states lumat.Matrix the encoder's
---@return lumat.LayerMemory
function CrossAttention:memory_of(states)
  local keys, values = project.each(states, self:part("key"), self:part("value"))
  return { keys = keys, values = values }
end

---@param x lumat.Matrix
---@param memory lumat.LayerMemory
---@param residual? lumat.Matrix to add to the result
---@return lumat.Matrix
function CrossAttention:forward(x, memory, residual)
  local q = project.each(x, self:part("query"))
  local attended = lumat.attention(q, memory.keys, memory.values, {
    heads = self.heads,
    scale = self.scale,
    dropout = self.training and self.attention_dropout or 0,
  })
  return project.output(attended, self:part("output"), self:part("dropout"), residual)
end

return CrossAttention
