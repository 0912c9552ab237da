--- The mean of each channel over a whole image, which leaves images of one pixel.
local Layer = require "lumat.nn.layer"
local windows = require "lumat.nn.layers.convolution.windows"

local GlobalAvgPool = Layer.class("GlobalAvgPool")
GlobalAvgPool.takes_geometry = true

---@param x lumat.Matrix
---@param size lumat.ImageSize
---@return lumat.Matrix, lumat.ImageSize
function GlobalAvgPool:forward(x, size)
  windows.check_images(self, x, size)
  return x:avg_pool2d { size = size, kernel = size }
end

return GlobalAvgPool
