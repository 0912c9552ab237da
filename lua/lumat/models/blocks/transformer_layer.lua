--- Self-attention, cross-attention if there is an encoder, and a feed-forward network. Each is
--- added to its input, and has a norm either before it or after the sum.
local Attention = require "lumat.models.blocks.attention"
local Block = require "lumat.models.blocks.block"
local CrossAttention = require "lumat.models.blocks.cross_attention"
local FeedForward = require "lumat.models.blocks.feed_forward"
local check = require "lumat.check"
local nn = require "lumat.nn"

local TransformerLayer = nn.class("TransformerLayer", Block)

-- Some checkpoints have no field for the feed-forward network. Its parts are then the layer's own.
TransformerLayer.DESCRIPTION = Block.joined(FeedForward.DESCRIPTION, {
  norm_first = { check.BOOLEAN, false },
  attention = Block.REQUIRED_PART,
  attention_norm = Block.PART,
  attention_output = Block.PART, -- a further norm or a gain, between the sublayer and the sum
  cross_attention = Block.PART,
  cross_attention_norm = Block.PART,
  feed_forward = Block.PART,
  feed_forward_norm = Block.PART,
  feed_forward_output = Block.PART,
})

--- These add the residual along with their last product. A user's own forward knows nothing of it.
local TAKES_RESIDUAL =
  { [Attention.forward] = true, [CrossAttention.forward] = true, [FeedForward.forward] = true }

function TransformerLayer:init(...)
  Block.init(self, ...)
  if not self.paths.feed_forward then
    FeedForward.check_parts(self)
  end
end

---@param self nn.Class
---@param role "attention"|"cross_attention"|"feed_forward"
---@param x lumat.Matrix
---@param context lumat.Batch|lumat.LayerMemory|nil
---@return lumat.Matrix
local function add_sublayer(self, role, x, context)
  local sublayer, output = self:part(role), self:part(role .. "_output")
  local residual = not output and TAKES_RESIDUAL[(sublayer or FeedForward).forward] and x or nil
  local input = self.norm_first and self:apply(role .. "_norm", x) or x
  local y = sublayer and sublayer(input, context, residual)
    or FeedForward.forward(self, input, context, residual)
  local sum = residual and y or x + (output and output(y) or y)
  return self.norm_first and sum or self:apply(role .. "_norm", sum)
end

---@param x lumat.Matrix
---@param batch lumat.Batch
---@param memory? lumat.LayerMemory for cross-attention
---@param wanted_rows? integer[] the others are dropped once they have been attended to
---@return lumat.Matrix
function TransformerLayer:forward(x, batch, memory, wanted_rows)
  x = add_sublayer(self, "attention", x, batch)
  x = wanted_rows and x:take_rows(wanted_rows) or x
  if self.paths.cross_attention then
    x = add_sublayer(self, "cross_attention", x, memory)
  end
  return add_sublayer(self, "feed_forward", x)
end

return TransformerLayer
