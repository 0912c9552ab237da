--- Softmax regression on Fashion-MNIST, with the gradient written out by hand.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local command = require "command"
local lumat = require "lumat"

local CLASSES = 10
local BATCH_SIZE = 200
local FIRST_RATE = 0.05

local parser = command.parser("classify.lua", "Trains a linear classifier on Fashion-MNIST.")
parser:option("--data", "The folder of the four IDX files.", "/usr/share/datasets/fashion-mnist")
command.add_whole(parser, "--epochs", "Passes over the training images.", 10)
command.add_precision(parser)
local args = parser:parse()

---@param name string
---@return lumat.Matrix images one to a row
---@return lumat.Matrix labels an int column that counts from 1
local function load_set(name)
  local prefix = args.data .. "/" .. name
  local images = lumat.load(prefix .. "-images-idx3-ubyte.gz", { dtype = "float" })
  return images, lumat.load(prefix .. "-labels-idx1-ubyte.gz"):trans() + 1
end

---@class Classifier
---@field weights lumat.Matrix
---@field bias lumat.Matrix

---@param model Classifier
---@param images lumat.Matrix
---@return lumat.Matrix
local function scores(model, images)
  return images * model.weights + model.bias
end

---@param model Classifier
---@param images lumat.Matrix
---@param labels lumat.Matrix
---@return number percent
local function accuracy(model, images, labels)
  return 100 * lumat.eq(scores(model, images):rowargmax(), labels):mean()
end

--- One step down the mean cross-entropy, whose gradient at the scores is softmax - targets.
---@param model Classifier
---@param images lumat.Matrix
---@param targets lumat.Matrix
---@param rate number
local function descend(model, images, targets, rate)
  local errors = scores(model, images):softmax() - targets
  local step = -rate / images:nrow()
  model.weights:mul(images, errors, step, 1, "T")
  model.bias:add(model.bias, errors:colsum(), 1, step)
end

local function main()
  lumat.set_default { device = args.device }
  local images, labels = load_set("train")
  local test_images, test_labels = load_set("t10k")
  print("device: " .. images:device())

  local _, stats = images:normalize(images)
  test_images:normalize(test_images, { stats = stats })
  local targets = lumat.onehot(labels, CLASSES)
  local model = { weights = lumat.zeros(images:ncol(), CLASSES), bias = lumat.zeros(1, CLASSES) }

  for epoch = 1, args.epochs do
    local rate = FIRST_RATE * (args.epochs - epoch + 1) / args.epochs
    for first = 1, images:nrow(), BATCH_SIZE do
      local last = math.min(first + BATCH_SIZE - 1, images:nrow())
      lumat.scope(descend, model, images:rows(first, last), targets:rows(first, last), rate)
    end
    local progress = "epoch %2d of %d: training accuracy %.2f%%"
    print(progress:format(epoch, args.epochs, lumat.scope(accuracy, model, images, labels)))
  end
  print(("test accuracy: %.2f%%"):format(accuracy(model, test_images, test_labels)))
end

command.run(lumat.autocast, args.precision, main)
