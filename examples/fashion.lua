--- A dense or a convolutional network on Fashion-MNIST, which can be stopped and resumed.
--- Under mpirun the ranks split each batch among them, and rank 0 prints and saves.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local chart = require "chart"
local command = require "command"
local dist = require "lumat.dist.optional"
local fashion_data = require "fashion_data"
local lumat = require "lumat"
local nn = require "lumat.nn"
local progress = require "progress"

local ROWS_PER_RANK = math.ceil(128 / dist.size())
local COLUMNS = { "training_loss", "test_accuracy" }
-- `decay` multiplies the learning rate after each epoch.
local MODELS = {
  dense = { make = fashion_data.network, decay = 1 },
  conv = { make = fashion_data.convolutional_network, decay = 0.8 },
}

local is_leader = dist.rank() == 0
local function ignore() end
local report = is_leader and print or ignore

local parser = command.parser("fashion.lua", "Trains a neural network on Fashion-MNIST.")
parser:option("--data", "The folder of the four IDX files.", fashion_data.FOLDER)
parser
  :option("--model", "Three dense layers, or two convolutions before two.", "dense")
  :choices { "dense", "conv" }
command.add_whole(parser, "--epochs", "Passes over the training images, resumed ones included.", 8)
command.add_positive(parser, "--rate", "Adam's learning rate in the first epoch.", 1e-3)
command.add_whole(parser, "--seed", "Chooses the first weights and the order of the images.", 0, 0)
parser:option(
  "--checkpoint",
  "Save each epoch in files whose paths start so, and resume from them."
)
parser:option("--curve", "Write the learning curve to this SVG file.")
command.add_precision(parser)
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
  report(("resuming after epoch %d"):format(#history))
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
  dist.seed(args.seed + epoch) -- so that a resumed run shuffles as an unbroken one does
  local count, params = data[1]:nrow(), model:parameters()
  local steps = math.ceil(count / (ROWS_PER_RANK * dist.size()))
  local advance = is_leader and progress("epoch " .. epoch, steps) or ignore
  local batching = { size = ROWS_PER_RANK, shuffle = true, distributed = true }
  local total = lumat.zeros(1, 1)
  local function step(images, labels)
    local loss, grads = lumat.grad(function()
      return nn.cross_entropy(model(images, fashion_data.SIZE), labels)
    end, params)
    optimizer:step(dist.average(grads, { weight = images:nrow() }))
    total:add(total, loss, 1, images:nrow() / count)
  end
  for images, labels in nn.batches(data, batching) do
    lumat.scope(step, images, labels)
    advance()
  end
  return dist.average(total):item() * dist.size()
end

--- In batches, since the activations of all test images would take a gigabyte.
---@param model nn.Layer
---@param data lumat.Matrix[] the images and the labels
---@return number percent
local function test_accuracy(model, data)
  local logits = {}
  model:eval()
  for images in nn.batches(data, { size = 250 }) do
    logits[#logits + 1] = lumat.scope(model, images, fashion_data.SIZE)
  end
  model:train()
  return 100 * nn.accuracy(lumat.concat_rows(logits), data[2])
end

local function main()
  lumat.set_default { device = args.device }
  local training_set, test_set = fashion_data.load(args.data)
  report("device: " .. test_set[1]:device())

  lumat.seed(args.seed)
  local model = MODELS[args.model].make()
  local optimizer = nn.Adam(dist.broadcast(model:parameters()))
  local history = resume(model, optimizer)
  -- The shapes differ, which is an error, unless all ranks have found the same checkpoint.
  dist.broadcast { epochs_in_checkpoint = lumat.zeros(#history, 1) }

  for epoch = #history + 1, args.epochs do
    optimizer.lr = args.rate * MODELS[args.model].decay ^ (epoch - 1)
    local loss = train_epoch(model, optimizer, training_set, epoch)
    history[epoch] = { loss, test_accuracy(model, test_set) }
    local line = "epoch %d of %d: training loss %.4f, test accuracy %.2f%%"
    report(line:format(epoch, args.epochs, unpack(history[epoch])))
    if is_leader and args.checkpoint then
      save(model, optimizer, history)
    end
  end
  report(("test accuracy: %.2f%%"):format(history[#history][2]))
  if is_leader and args.curve then
    write_curve(history)
    print("learning curve: " .. args.curve)
  end
end

command.run(lumat.autocast, args.precision, main)
