--- The mean of each window of an image, channel by channel.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local windows = require "lumat.nn.layers.convolution.windows"

local AvgPool2d = Layer.class("AvgPool2d")
AvgPool2d.takes_geometry = true
AvgPool2d.settings_text = windows.text

local OPTIONS = {
  stride = { windows.SIZES },
  padding = { windows.COUNTS },
  ceil_mode = { check.BOOLEAN },
  count_include_pad = { check.BOOLEAN },
}

---@param kernel lumat.PerAxis
---@param ... nn.AvgPoolOptions? the options
function AvgPool2d:init(kernel, ...)
  windows.init(self, kernel, windows.SIZES, OPTIONS, ...)
end

---@param x lumat.Matrix
---@param size lumat.ImageSize
---@return lumat.Matrix, lumat.ImageSize
function AvgPool2d:forward(x, size)
  windows.check_images(self, x, size)
  return x:avg_pool2d(windows.options(self, "size", size))
end

return AvgPool2d
