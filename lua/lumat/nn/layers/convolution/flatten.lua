--- Puts each image in PyTorch's order, channel after channel, so that its Linear weights fit.
local Layer = require "lumat.nn.layer"
local windows = require "lumat.nn.layers.convolution.windows"

local Flatten = Layer.class("Flatten")
Flatten.takes_geometry = true

--- The rows are images no longer, so there is no new size.
---@param x lumat.Matrix
---@param size lumat.ImageSize
---@return lumat.Matrix
function Flatten:forward(x, size)
  windows.check_images(self, x, size)
  return x:rearrange_frm(size[1] * size[2])
end

return Flatten
