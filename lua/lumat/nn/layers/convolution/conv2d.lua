--- Convolution of images, with a weight of out × (in / groups) × height × width.
local Convolution = require "lumat.nn.layers.convolution.base"
local Layer = require "lumat.nn.layer"
local windows = require "lumat.nn.layers.convolution.windows"

local Conv2d = Layer.class("Conv2d", Convolution)
Conv2d.axes = 2

---@param x lumat.Matrix
---@param size lumat.ImageSize
---@return lumat.Matrix, lumat.ImageSize
function Conv2d:forward(x, size)
  windows.check_images(self, x, size, self.in_channels)
  return x:conv2d(self.weight, self.bias, windows.options(self, "size", size))
end

return Conv2d
