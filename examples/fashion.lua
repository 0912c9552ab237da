--- A 784-256-128-10 network on Fashion-MNIST, which can be stopped and resumed.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local chart = require "chart"
local command = require "command"
local fashion_data = require "fashion_data"
local lumat = require "lumat"
local nn = require "lumat.nn"
local progress = require "progress"

local BATCH_SIZE = 128
local COLUMNS = { "training_loss", "test_accuracy" }

local parser = command.parser("fashion.lua", "Trains a neural network on Fashion-MNIST.")
parser:option("--data", "The folder of the four IDX files.", fashion_data.FOLDER)
command.add_whole(parser, "--epochs", "Passes over the training images, resumed ones included.", 8)
command.add_positive(parser, "--rate", "Adam's learning rate.", 1e-3)
command.add_whole(parser, "--seed", "Chooses the first weights and the order of the images.", 0, 0)
parser:option(
  "--checkpoint",
  "Save each epoch in files whose paths start so, and resume from them."
)
parser:option("--curve", "Write the learning curve to this SVG file.")
local args = parser:parse()

---@param part "model"|"optimizer"
---@param epoch integer
---@return string
local function checkpoint_path(part, epoch)
  return ("%s.%d.%s.safetensors"):format(args.checkpoint, epoch, part)
end

--- The history is written last and names the epoch, so a stop at any moment leaves a whole set.
---@param model nn.Layer
---@param optimizer nn.Optimizer
---@param history number[][] a row of COLUMNS for each epoch
local function save(model, optimizer, history)
  model:save(checkpoint_path("model", #history))
  optimizer:save(checkpoint_path("optimizer", #history))
  local rows = lumat.matrix(history, { dtype = "double", device = "cpu" })
  lumat.save(args.checkpoint .. ".csv", rows, { names = COLUMNS })
  os.remove(checkpoint_path("model", #history - 1))
  os.remove(checkpoint_path("optimizer", #history - 1))
end

---@param model nn.Layer
---@param optimizer nn.Optimizer
---@return number[][] history empty unless there is a checkpoint
local function resume(model, optimizer)
  local file = args.checkpoint and io.open(args.checkpoint .. ".csv")
  if not file then
    return {}
  end
  file:close()
  local history = lumat.load(args.checkpoint .. ".csv", { columns = COLUMNS }):totable()
  model:load(checkpoint_path("model", #history))
  optimizer:load(checkpoint_path("optimizer", #history))
  print(("resuming after epoch %d"):format(#history))
  return history
end

---@param history number[][]
local function write_curve(history)
  local losses, accuracies = {}, {}
  for epoch, row in ipairs(history) do
    losses[epoch], accuracies[epoch] = row[1], row[2]
  end
  command.write_file(
    args.curve,
    chart.render("Fashion-MNIST", "epoch", {
      { label = "training loss", values = losses },
      { label = "test accuracy, %", values = accuracies },
    })
  )
end

---@param model nn.Layer
---@param optimizer nn.Optimizer
---@param data lumat.Matrix[] the images and the labels
---@param epoch integer
---@return number mean_loss
local function train_epoch(model, optimizer, data, epoch)
  lumat.seed(args.seed + epoch) -- so that a resumed run shuffles as an unbroken one does
  local count, params = data[1]:nrow(), model:parameters()
  local advance = progress("epoch " .. epoch, math.ceil(count / BATCH_SIZE))
  local total = lumat.zeros(1, 1)
  for images, labels in nn.batches(data, { size = BATCH_SIZE, shuffle = true }) do
    local loss, grads = lumat.grad(function()
      return nn.cross_entropy(model(images), labels)
    end, params)
    optimizer:step(grads)
    total:add(total, loss, 1, images:nrow() / count)
    advance()
  end
  return total:item()
end

local function main()
  lumat.set_default { device = args.device }
  local training_set, test_set = fashion_data.load(args.data)
  local test_images, test_labels = unpack(test_set)
  print("device: " .. test_images:device())

  lumat.seed(args.seed)
  local model = nn.Sequential {
    nn.Linear(784, 256),
    nn.ReLU(),
    nn.Linear(256, 128),
    nn.ReLU(),
    nn.Linear(128, 10),
  }
  local optimizer = nn.Adam(model:parameters())
  local history = resume(model, optimizer)
  optimizer.lr = args.rate

  for epoch = #history + 1, args.epochs do
    local loss = train_epoch(model, optimizer, training_set, epoch)
    history[epoch] = { loss, 100 * nn.accuracy(model(test_images), test_labels) }
    local line = "epoch %d of %d: training loss %.4f, test accuracy %.2f%%"
    print(line:format(epoch, args.epochs, unpack(history[epoch])))
    if args.checkpoint then
      save(model, optimizer, history)
    end
  end
  print(("test accuracy: %.2f%%"):format(history[#history][2]))
  if args.curve then
    write_curve(history)
    print("learning curve: " .. args.curve)
  end
end

command.run(main)
