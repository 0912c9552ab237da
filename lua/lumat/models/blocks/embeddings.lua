--- From a batch's ids to the input of a model's first layer. The parts are the model's own.
local Batch = require "lumat.models.batch"
local Block = require "lumat.models.blocks.block"
local check = require "lumat.check"
local internal = require("lumat.native").internal
local lumat = require "lumat"
local placement = require "lumat.placement"

local embeddings = {}

embeddings.DESCRIPTION = {
  token_embeddings = Block.REQUIRED_PART,
  embedding_scale = { check.POSITIVE }, -- for those of the tokens
  type_embeddings = Block.PART,
  position_embeddings = Block.PART,
  position_offset = { check.COUNT, 0 }, -- the rows before that of the first position
  padding_id = { check.SIZE }, -- whose embedding is not trained
  skips_padding = { check.BOOLEAN }, -- it takes the last of those rows, and counts as no position
  embedding_norm = Block.PART,
  embedding_dropout = Block.PART,
}

--- For each id, 1 if it is the padding token and otherwise 0; or nil if none is.
---@param model nn.Class
---@param ids lumat.Indices
---@return integer[]?
local function padding_flags(model, ids)
  local flags, has_any = {}, false
  ids = type(ids) == "table" and ids or ids:clone():reshape(1, Batch.count_of(ids)):totable()[1]
  for k, id in ipairs(ids) do
    flags[k], has_any = id == model.padding_id and 1 or 0, has_any or id == model.padding_id
  end
  return has_any and flags or nil
end

--- The rows, of which those for padding pass no gradient on, as in PyTorch.
---@param rows lumat.Matrix
---@param flags? integer[]
---@return lumat.Matrix
local function untrained_at(rows, flags)
  local is_padding = flags and lumat.matrix(flags, placement(rows)):reshape(#flags, 1)
  return is_padding and lumat.where(is_padding, rows:detach(), rows) or rows
end

--- Each id's row of the position embeddings.
---@param batch lumat.Batch
---@param offset integer
---@param flags? integer[] of the ids that have no position
---@return integer[]
local function position_rows(batch, offset, flags)
  local rows, done = batch:positions(offset), 0
  if not flags then
    return rows
  end
  for _, length in ipairs(batch.lengths) do
    local skipped = 0
    for k = done + 1, done + length do
      skipped = skipped + flags[k]
      rows[k] = flags[k] == 1 and offset or rows[k] - skipped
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
  local padding_matters = model.skips_padding or model.padding_id and internal.is_recording()
  local flags = padding_matters and padding_flags(model, batch.ids) or nil
  x = untrained_at(x, flags)
  x = model.embedding_scale and x * model.embedding_scale or x
  x = types and x + types(batch.types or { 1 }) or x
  if positions then
    flags = model.skips_padding and flags or nil
    x = x + untrained_at(positions(position_rows(batch, model.position_offset, flags)), flags)
  end
  return model:apply("embedding_dropout", model:apply("embedding_norm", x))
end

return embeddings
