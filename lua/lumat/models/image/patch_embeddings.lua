--- From images to the input of a vision transformer's first layer: for each image a row for the
--- class token, and one for each patch, with their positions added.
local Block = require "lumat.models.blocks.block"
local check = require "lumat.check"
local lumat = require "lumat"
local nn = require "lumat.nn"
local resize = require "lumat.models.image.resize"
local weights = require "lumat.nn.weights"

local PatchEmbeddings = nn.class("PatchEmbeddings", Block)

PatchEmbeddings.DESCRIPTION = {
  projection = Block.REQUIRED_PART, -- a Conv2d whose stride is a patch
  dropout = Block.PART,
  size = { check.SIZE, required = true },
  grid = { check.TABLE, required = true }, -- the lines and columns of patches that have a position
}

function PatchEmbeddings:init(...)
  Block.init(self, ...)
  local size, count = self.size, 1 + self.grid[1] * self.grid[2]
  self.cls_token = weights.matrix(1, size, size, { 1, 1, size })
  self.position_embeddings = weights.matrix(1, count * size, size, { 1, count, size })
end

--- All positions as one row. For another grid than the model's own, they are interpolated.
---@param self nn.Class
---@param grid lumat.ImageSize
---@return lumat.Matrix
local function positions_of(self, grid)
  local all, size, height, width = self.position_embeddings, self.size, unpack(self.grid)
  if grid[1] == height and grid[2] == width then
    return all
  end
  local lines = resize.as_torch(all:cols(size + 1):reshape(height, width * size), width, grid)
  return lumat.concat_cols { all:cols(1, size), lines:reshape(1, grid[1] * grid[2] * size) }
end

---@param images lumat.Matrix
---@param size lumat.ImageSize
---@return lumat.Matrix rows
---@return integer length of each image's sequence
function PatchEmbeddings:forward(images, size)
  local patches, grid = self:part("projection")(images, size)
  local tokens = self.cls_token:take_rows(lumat.ones(images:nrow(), 1, { device = "cpu" }))
  local x, length =
    lumat.concat_cols { tokens, patches } + positions_of(self, grid), 1 + grid[1] * grid[2]
  return self:apply("dropout", x:reshape(images:nrow() * length, self.size)), length
end

return PatchEmbeddings
