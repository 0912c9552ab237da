--- BatchNorm for images: it standardizes each channel, over all pixels of the batch.
local BatchNorm = require "lumat.nn.layers.batch_norm"
local Layer = require "lumat.nn.layer"
local windows = require "lumat.nn.layers.convolution.windows"

local BatchNorm2d = Layer.class("BatchNorm2d", BatchNorm)
BatchNorm2d.takes_geometry = true

---@param x lumat.Matrix
---@param size lumat.ImageSize
---@return lumat.Matrix, lumat.ImageSize
function BatchNorm2d:forward(x, size)
  windows.check_images(self, x, size, self.size)
  return self:standardized(x), size
end

return BatchNorm2d
