--- ResNet-18, with the parameter names that timm and torchvision use.
local nn = require "lumat.nn"

---@type fun(inputs: integer, outputs: integer, kernel: integer, stride: integer): any, any
local function convolution(inputs, outputs, kernel, stride)
  local opts = { stride = stride, padding = (kernel - 1) / 2, bias = false }
  return nn.Conv2d(inputs, outputs, kernel, opts), nn.BatchNorm2d(outputs)
end

local Block, ResNet = nn.class("Block"), nn.class("ResNet")
Block.takes_geometry = true

function Block:init(inputs, outputs, stride)
  self.conv1, self.bn1 = convolution(inputs, outputs, 3, stride)
  self.conv2, self.bn2 = convolution(outputs, outputs, 3, 1)
  self.downsample = nn.Sequential(stride > 1 and { convolution(inputs, outputs, 1, stride) } or {})
end

function Block:forward(x, size)
  local y, new_size = self.bn1(self.conv1(x, size))
  y = self.bn2(self.conv2(y:relu(), new_size))
  return (y + self.downsample(x, size)):relu(), new_size
end

function ResNet:init()
  self.conv1, self.bn1 = convolution(3, 64, 7, 2)
  self.maxpool = nn.MaxPool2d(3, { stride = 2, padding = 1 })
  for k, width in ipairs { 64, 128, 256, 512 } do
    local stride = math.min(k, 2)
    self["layer" .. k] =
      nn.Sequential { Block(width / stride, width, stride), Block(width, width, 1) }
  end
  self.global_pool, self.fc = nn.GlobalAvgPool(), nn.Linear(512, 1000)
end

function ResNet:forward(images, image_size)
  local x, size = self.maxpool(self.bn1(self.conv1(images, image_size)))
  x, size = self.layer4(self.layer3(self.layer2(self.layer1(x:relu(), size))))
  return self.fc((self.global_pool(x, size)))
end

return ResNet
