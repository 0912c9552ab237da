--- The five likeliest ImageNet classes of a photo.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local ResNet = require "resnet"
local command = require "command"
local json = require "lumat.json"
local lumat = require "lumat"
local models = require "lumat.models"
local printable = require("lumat.cli.terminal").printable

local SIDE, CROP = 224, 0.95
local MEAN, DEVIATION = { 0.485, 0.456, 0.406 }, { 0.229, 0.224, 0.225 }
local NAMES_HINT = [[
The model has no names for its classes. To see them, add --names imagenet.json after:
  curl -L -o imagenet.json https://huggingface.co/microsoft/resnet-50/resolve/main/config.json
]]

local parser = command.parser("recognize.lua", "Says what a photo shows, with ResNet-18.")
parser:argument("photo", "A JPEG or PNG file.")
parser:option("--model", "A folder, or a model from lumat fetch.", "resnet18.a1_in1k")
parser:option("--names", "A config.json whose id2label names ImageNet's classes.")
local args = parser:parse()

--- Resamples the middle of the rows to SIDE rows, `step` apart, with Keys' cubic filter.
---@param rows lumat.Matrix
---@param step number
local function resampled(rows, step)
  local centres = (lumat.arange(1, SIDE):trans() - (SIDE + 1) / 2) * step + (rows:nrow() + 1) / 2
  local apart = lumat.empty(SIDE, rows:nrow()):add(centres, lumat.arange(1, rows:nrow()), 1, -1)
  local d = (apart:abs() / math.max(step, 1)):clamp(0, 2)
  local near, far = 1.5 * d ^ 3 - 2.5 * d ^ 2 + 1, -0.5 * d ^ 3 + 2.5 * d ^ 2 - 4 * d + 2
  local weights = lumat.where(lumat.lt(d, 1), near, far)
  return weights / weights:rowsum() * rows
end

--- The photo's central square, as the network saw its images in training.
---@param photo lumat.Matrix
---@param size any
local function prepared(photo, size)
  assert(size and #size == 2, args.photo .. " is no JPEG or PNG picture")
  local height, width, step = size[1], size[2], math.min(unpack(size)) * CROP / SIDE
  local columns = resampled(photo:reshape(height, 3 * width), step):trans():reshape(width, 3 * SIDE)
  local pixels = resampled(columns, step):reshape(3 * SIDE, SIDE):trans():reshape(SIDE ^ 2, 3)
  pixels = (pixels:clamp(0, 255) / 255 - lumat.matrix(MEAN)) / lumat.matrix(DEVIATION)
  return pixels:reshape(1, 3 * SIDE ^ 2), { SIDE, SIDE }
end

command.run(function()
  lumat.set_default { device = args.device }
  local names = args.names and json.read(args.names).id2label
  assert(names or not args.names, "the file of --names has no id2label")
  local model = ResNet():load(models.find(args.model) .. "/model.safetensors"):eval()
  local chances, classes = model(prepared(lumat.load(args.photo))):softmax():rowtopk(5)
  for k = 1, 5 do
    local id = tostring(classes:get(1, k) - 1) -- ImageNet counts from 0
    local name = printable(tostring(names and names[id] or ""))
    print(("%5.1f%%  class %3s  %s"):format(100 * chances:get(1, k), id, name))
  end
  if not names then
    io.stderr:write(NAMES_HINT)
  end
end)
