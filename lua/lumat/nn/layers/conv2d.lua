--- Convolution of images, with a weight of out × (in / groups) × height × width.
local Layer = require "lumat.nn.layer"
local windows = require "lumat.nn.windows"

local Conv2d = Layer.class("Conv2d")
Conv2d.takes_geometry = true
Conv2d.settings_text = windows.convolution_text

---@param inputs integer
---@param outputs integer
---@param kernel lumat.PerAxis
---@param ... nn.Conv2dOptions? the options
function Conv2d:init(inputs, outputs, kernel, ...)
  windows.init_convolution(self, 2, inputs, outputs, kernel, ...)
end

---@param x lumat.Matrix
---@param size lumat.ImageSize
---@return lumat.Matrix, lumat.ImageSize
function Conv2d:forward(x, size)
  windows.check_images(self, x, size, self.in_channels)
  return x:conv2d(self.weight, self.bias, windows.options(self, "size", size))
end

return Conv2d
