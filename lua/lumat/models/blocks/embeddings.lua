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
  padding_id = { check.SIZE }, -- which takes the last of those rows, and counts as no position
  embedding_norm = Block.PART,
  embedding_dropout = Block.PART,
}

--- Each id's row of the position embeddings.
---@param model nn.Class
---@param batch lumat.Batch
---@return integer[]
local function position_rows(model, batch)
  local rows, ids, done = batch:positions(model.position_offset), batch.ids, 0
  if not model.padding_id then
    return rows
  end
  ids = type(ids) == "table" and ids or ids:clone():reshape(1, #rows):totable()[1]
  for _, length in ipairs(batch.lengths) do
    local skipped = 0
    for k = done + 1, done + length do
      local is_padding = ids[k] == model.padding_id
      skipped = skipped + (is_padding and 1 or 0)
      rows[k] = is_padding and model.position_offset or rows[k] - skipped
    end
    done = done + length
  end
  return rows
end

---@param model nn.Class
---@param batch lumat.Batch
---@return lumat.Matrix
function embeddings.forward(model, batch)
  local types, positions = model:part("type_embeddings"), model:part("position_embeddings")
  local x = model:part("token_embeddings")(batch.ids)
  x = model.embedding_scale and x * model.embedding_scale or x
  x = types and x + types(batch.types or { 1 }) or x
  x = positions and x + positions(position_rows(model, batch)) or x
  return model:apply("embedding_dropout", model:apply("embedding_norm", x))
end

return embeddings
