--- Transformer layers in a row, and a last norm. A model is its own main stack.
local Block = require "lumat.models.blocks.block"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local nn = require "lumat.nn"

local Stack = nn.class("Stack", Block)

Stack.DESCRIPTION = {
  position_bias = Block.PART, -- takes no input, and gives the `bias` of each self-attention
  layers = Block.REQUIRED_PART,
  final_norm = Block.PART,
  final_dropout = Block.PART,
}

--- The list for `layers`.
---@generic T
---@param count integer
---@param new_layer fun(config: T, number: integer): nn.Class numbers count from 1
---@param config T
---@return nn.Class[]
function Stack.layers_of(count, new_layer, config)
  local layers = {}
  for k = 1, count do
    layers[k] = new_layer(config, k)
  end
  return layers
end

--- What a decoder's layers attend to, for the option `memory`.
---@param states lumat.Matrix the encoder's
---@return lumat.LayerMemory[]
function Stack:memory_of(states)
  local memory = {}
  for k, layer in ipairs(self:part("layers")) do
    local attention = members.unwrapped(layer):part("cross_attention")
    memory[k] = members.unwrapped(attention):memory_of(states)
  end
  return memory
end

--- The states of the rows that the batch wants.
---@param x lumat.Matrix
---@param batch lumat.Batch
---@return lumat.Matrix
function Stack:forward(x, batch)
  local layers, wanted = self:part("layers"), batch:wanted_rows()
  local position_bias = self:part("position_bias")
  batch.position_bias = position_bias and position_bias()
  local run = self.recompute and lumat.recompute or lumat.scope
  for k, layer in ipairs(layers) do
    x = run(layer, x, batch, batch.memory and batch.memory[k], k == #layers and wanted or nil)
  end
  if wanted and x:nrow() ~= #wanted then -- a user's own last layer has kept them all
    x = x:take_rows(wanted)
  end
  return self:apply("final_dropout", self:apply("final_norm", x))
end

return Stack
