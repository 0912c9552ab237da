--- The base of Conv1d and Conv2d: their settings and weights. Each sets `axes`.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local weights = require "lumat.nn.weights"
local windows = require "lumat.nn.layers.convolution.windows"

local Convolution = Layer.class("Convolution")
Convolution.takes_geometry = true

---@param sizes lumat.Kind
---@param counts lumat.Kind
---@return lumat.OptionList
local function known_options(sizes, counts)
  local padding = check.kind(counts.words .. ', or "same" or "valid"', function(value)
    return value == "same" or value == "valid" or counts.accepts(value)
  end)
  return {
    stride = { sizes },
    padding = { padding },
    dilation = { sizes },
    groups = { check.SIZE },
    bias = { check.BOOLEAN, true },
  }
end

---@param inputs integer
---@param outputs integer
---@param kernel any one size, or one for each axis
---@param ... nn.Conv2dOptions? the options
function Convolution:init(inputs, outputs, kernel, ...)
  self.in_channels = check.argument(self.class_name, "the input channels", inputs, check.SIZE)
  self.out_channels = check.argument(self.class_name, "the output channels", outputs, check.SIZE)
  local sizes = self.axes == 2 and windows.SIZES or check.SIZE
  local counts = self.axes == 2 and windows.COUNTS or check.COUNT
  windows.init(self, kernel, sizes, known_options(sizes, counts), ...)
  local groups, has_bias = self.window.groups or 1, self.window.bias
  self.window.bias = nil
  if inputs % groups ~= 0 or outputs % groups ~= 0 then
    local format = "%d input and %d output channels do not both divide into %d groups"
    check.fail(self.class_name, format, inputs, outputs, groups)
  end

  local shape, fan_in = { outputs, inputs / groups }, inputs / groups
  for axis = 1, self.axes do
    shape[2 + axis] = type(kernel) == "table" and kernel[axis] or kernel
    fan_in = fan_in * shape[2 + axis]
  end
  self.weight = weights.matrix(outputs, fan_in, fan_in, shape)
  self.bias = has_bias and weights.vector(outputs, fan_in) or nil
end

---@return string
function Convolution:settings_text()
  return ("%d, %d, %s"):format(self.in_channels, self.out_channels, windows.text(self))
end

return Convolution
