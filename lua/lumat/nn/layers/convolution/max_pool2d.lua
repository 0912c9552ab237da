--- The largest value in each window of an image, channel by channel.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local windows = require "lumat.nn.layers.convolution.windows"

local MaxPool2d = Layer.class("MaxPool2d")
MaxPool2d.takes_geometry = true
MaxPool2d.settings_text = windows.text

local OPTIONS = {
  stride = { windows.SIZES },
  padding = { windows.COUNTS },
  dilation = { windows.SIZES },
  ceil_mode = { check.BOOLEAN },
}

---@param kernel lumat.PerAxis
---@param ... nn.MaxPoolOptions? the options
function MaxPool2d:init(kernel, ...)
  windows.init(self, kernel, windows.SIZES, OPTIONS, ...)
end

---@param x lumat.Matrix
---@param size lumat.ImageSize
---@return lumat.Matrix, lumat.ImageSize
function MaxPool2d:forward(x, size)
  windows.check_images(self, x, size)
  return x:max_pool2d(windows.options(self, "size", size))
end

return MaxPool2d
