--- From a batch's ids to the input of a model's first layer. The parts are the model's own.
local Block = require "lumat.models.blocks.block"
local check = require "lumat.check"

local embeddings = {}

embeddings.DESCRIPTION = {
  token_embeddings = Block.REQUIRED_PART,
  embedding_scale = { check.POSITIVE }, -- for those of the tokens
  type_embeddings = Block.PART,
  position_embeddings = Block.PART,
  position_offset = { check.COUNT, 0 }, -- the rows before that of the first position
  embedding_norm = Block.PART,
  embedding_dropout = Block.PART,
}

---@param model nn.Class
---@param batch lumat.Batch
---@return lumat.Matrix
function embeddings.forward(model, batch)
  local types, positions = model:part("type_embeddings"), model:part("position_embeddings")
  local x = model:part("token_embeddings")(batch.ids)
  x = model.embedding_scale and x * model.embedding_scale or x
  x = types and x + types(batch.types or { 1 }) or x
  x = positions and x + positions(batch:positions(model.position_offset)) or x
  return model:apply("embedding_dropout", model:apply("embedding_norm", x))
end

return embeddings
