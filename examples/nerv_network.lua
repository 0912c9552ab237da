--- A sigmoid network as the nerv toolkit would write it: each layer has its own propagate,
--- back_propagate and update, over buffers that are made once. Indices count from 0.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local command = require "command"
local lumat = require "lumat"
local nerv = require "lumat.nerv"

local Matrix = nerv.CuMatrixFloat

local FEATURES, CLASSES = 2, 3
local BATCH_SIZE = 50
local MOMENTUM = 0.9

local parser = command.parser("nerv_network.lua", "Learns which of three rings a point lies on.")
command.add_whole(parser, "--points", "To train on, and as many to test.", 2000, BATCH_SIZE)
command.add_whole(parser, "--hidden", "The size of the hidden layer.", 32)
command.add_whole(parser, "--epochs", "Passes over the training points.", 10)
command.add_positive(parser, "--rate", "The learning rate.", 0.3)
command.add_whole(parser, "--seed", "Of the points, the weights and the shuffling.", 0, 0)
local args = parser:parse()

---@class Layer
---@field output nerv.Matrix
---@field propagate fun(self: Layer, input: nerv.Matrix): nerv.Matrix
---@field back_propagate fun(self: Layer, grad: nerv.Matrix): nerv.Matrix the gradient of the input
---@field update fun(self: Layer, grad: nerv.Matrix)

---@class Affine: Layer
---@field input nerv.Matrix
---@field input_grad nerv.Matrix
---@field weights nerv.Matrix
---@field weights_step nerv.Matrix
---@field bias nerv.Matrix
---@field bias_step nerv.Matrix
local Affine = {}

---@param inputs integer
---@param outputs integer
---@return Affine
function Affine.new(inputs, outputs)
  local weights = Matrix(inputs, outputs)
  weights:generate(function()
    return (2 * math.random() - 1) * 3 / math.sqrt(inputs)
  end)
  return setmetatable({
    weights = weights,
    weights_step = weights:create(),
    bias = Matrix(1, outputs),
    bias_step = Matrix(1, outputs),
    output = Matrix(BATCH_SIZE, outputs),
    input_grad = Matrix(BATCH_SIZE, inputs),
  }, { __index = Affine })
end

function Affine:propagate(input)
  self.input = input
  self.output:mul(input, self.weights, 1, 0, "N", "N")
  self.output:add_row(self.bias, 1)
  return self.output
end

function Affine:back_propagate(grad)
  self.input_grad:mul(grad, self.weights, 1, 0, "N", "T")
  return self.input_grad
end

function Affine:update(grad)
  local gain = -args.rate / BATCH_SIZE
  self.weights_step:mul(self.input, grad, gain, MOMENTUM, "T", "N")
  self.bias_step:add(grad:colsum(), self.bias_step, gain, MOMENTUM)
  self.weights:add(self.weights, self.weights_step, 1, 1)
  self.bias:add(self.bias, self.bias_step, 1, 1)
end

---@class Sigmoid: Layer
---@field input_grad nerv.Matrix
local Sigmoid = {}

---@param size integer
---@return Sigmoid
function Sigmoid.new(size)
  local buffers = { output = Matrix(BATCH_SIZE, size), input_grad = Matrix(BATCH_SIZE, size) }
  return setmetatable(buffers, { __index = Sigmoid })
end

function Sigmoid:propagate(input)
  self.output:sigmoid(input)
  return self.output
end

function Sigmoid:back_propagate(grad)
  self.input_grad:sigmoid_grad(grad, self.output)
  return self.input_grad
end

function Sigmoid.update() end

---@class Rings
---@field points nerv.Matrix
---@field labels nerv.Matrix

--- Noisy rings around the origin, which no straight line separates.
---@return Rings
local function make_rings()
  local points, labels = nerv.MMatrixFloat(args.points, FEATURES), nerv.MMatrixFloat(args.points, 1)
  for i = 0, args.points - 1 do
    local ring = i % CLASSES
    local radius, angle = 1.5 * ring + math.random(), 2 * math.pi * math.random()
    points[i][0], points[i][1] = radius * math.cos(angle), radius * math.sin(angle)
    labels[i][0] = ring
  end
  return { points = points, labels = labels }
end

---@param layers Layer[]
---@param grad nerv.Matrix at the last layer's output
local function learn(layers, grad)
  for k = #layers, 1, -1 do
    local input_grad = layers[k]:back_propagate(grad) -- before the update changes the weights
    layers[k]:update(grad)
    grad = input_grad
  end
end

--- Passes over the whole batches of `rings`, in random order.
---@param layers Layer[]
---@param rings Rings
---@param training boolean
---@return number cross_entropy
---@return number accuracy in percent
local function run_epoch(layers, rings, training)
  local order = nerv.MMatrixInt.perm_gen(args.points)
  local points, labels = Matrix(BATCH_SIZE, FEATURES), Matrix(BATCH_SIZE, 1)
  local posteriors, scratch = Matrix(BATCH_SIZE, CLASSES), Matrix(BATCH_SIZE, CLASSES)
  local log_likelihood, correct = Matrix(1, 1), Matrix(1, 1)
  local count = args.points - args.points % BATCH_SIZE

  for first = 0, count - 1, BATCH_SIZE do
    points:copy_rows_fromh_by_idx(rings.points, order, first)
    labels:copy_rows_fromh_by_idx(rings.labels, order, first)
    local signal = points
    for _, layer in ipairs(layers) do
      signal = layer:propagate(signal)
    end
    local guesses = posteriors:softmax(signal)
    local targets = labels:decompress(CLASSES)

    scratch:log_elem(posteriors)
    scratch:mul_elem(scratch, targets)
    log_likelihood:add_row(scratch:rowsum():colsum(), 1)
    correct:add_row(guesses:colsame(labels), 1)
    if training then
      learn(layers, posteriors - targets)
    end
  end
  return -log_likelihood[0][0] / count, 100 * correct[0][0] / count
end

local function main()
  nerv.set_device(args.device)
  math.randomseed(args.seed)
  lumat.seed(args.seed) -- for perm_gen
  local training_set, test_set = make_rings(), make_rings()
  local layers = {
    Affine.new(FEATURES, args.hidden),
    Sigmoid.new(args.hidden),
    Affine.new(args.hidden, CLASSES),
  }
  print("device: " .. layers[1].output.matrix:device())

  for epoch = 1, args.epochs do
    local progress = "epoch %2d of %d: cross-entropy %.4f, training accuracy %.2f%%"
    print(progress:format(epoch, args.epochs, run_epoch(layers, training_set, true)))
  end
  local _, accuracy = run_epoch(layers, test_set, false)
  print(("test accuracy: %.2f%%"):format(accuracy))
end

command.run(main)
