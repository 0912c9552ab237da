--- down(activation(up(x))), or with a gate, down(activation(gate(x)) · up(x)).
local Block = require "lumat.models.blocks.block"
local check = require "lumat.check"
local nn = require "lumat.nn"
local project = require "lumat.models.blocks.project"

local FeedForward = nn.class("FeedForward", Block)

FeedForward.DESCRIPTION = {
  up = Block.PART,
  gate = Block.PART,
  gate_up = Block.PART, -- one projection in place of those two, with the gate's columns first
  activation = { check.CALLABLE },
  activation_dropout = Block.PART,
  down = Block.PART,
  dropout = Block.PART, -- of the output
}

--- Fails unless the block has all that a feed-forward network needs.
---@param block nn.Class
function FeedForward.check_parts(block)
  if not ((block.paths.up or block.paths.gate_up) and block.activation and block.paths.down) then
    check.fail(block.class_name, "the feed-forward network needs up, activation and down")
  end
end

function FeedForward:init(...)
  Block.init(self, ...)
  FeedForward.check_parts(self)
end

---@param x lumat.Matrix
---@param _ any the batch, which attention needs
---@param residual? lumat.Matrix to add to the result
---@return lumat.Matrix
function FeedForward:forward(x, _, residual)
  local gate, up = self:part("gate") or self:part("gate_up"), self:part("up")
  local inner = gate and project.gated(x, gate, up, self.activation)
    or project.activated(x, up, self.activation)
  inner = self:apply("activation_dropout", inner)
  return project.output(inner, self:part("down"), self:part("dropout"), residual)
end

return FeedForward
