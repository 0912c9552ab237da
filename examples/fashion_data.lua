--- Reads Fashion-MNIST, and makes the networks that the example and the benchmarks train on it.
local lumat = require "lumat"
local nn = require "lumat.nn"

local fashion_data = { FOLDER = "/usr/share/datasets/fashion-mnist", SIZE = { 28, 28 } }

--- Labels stay on the CPU, where they are checked without a wait for the GPU.
---@param prefix string
---@return lumat.Matrix[] set the images, one to a row, and a row of labels that count from 1
local function load_set(prefix)
  local images = lumat.load(prefix .. "-images-idx3-ubyte.gz", { dtype = "float" })
  return { images, lumat.load(prefix .. "-labels-idx1-ubyte.gz", { device = "cpu" }) + 1 }
end

--- Pixels are scaled to the range 0 to 1, and centred on their mean in the training set.
---@param folder string
---@return lumat.Matrix[] training_set, lumat.Matrix[] test_set
function fashion_data.load(folder)
  local training_set, test_set = load_set(folder .. "/train"), load_set(folder .. "/t10k")
  local centring = { mode = "mean", stats = training_set[1]:colstats() }
  for _, images in ipairs { training_set[1], test_set[1] } do
    images:normalize(images, centring):div_elem(images, lumat.full(1, 1, 255))
  end
  return training_set, test_set
end

---@return nn.Layer
function fashion_data.network()
  return nn.Sequential {
    nn.Linear(784, 256),
    nn.ReLU(),
    nn.Linear(256, 128),
    nn.ReLU(),
    nn.Linear(128, 10),
  }
end

--- Pooling before ReLU gives the same as after it, on a quarter of the pixels.
---@return nn.Layer
function fashion_data.convolutional_network()
  return nn.Sequential {
    nn.Conv2d(1, 16, 3, { padding = 1, bias = false }),
    nn.BatchNorm2d(16),
    nn.MaxPool2d(2),
    nn.ReLU(),
    nn.Conv2d(16, 32, 3, { padding = 1, bias = false }),
    nn.BatchNorm2d(32),
    nn.MaxPool2d(2),
    nn.ReLU(),
    nn.Flatten(),
    nn.Dropout(0.2),
    nn.Linear(7 * 7 * 32, 128),
    nn.ReLU(),
    nn.Linear(128, 10),
  }
end

return fashion_data
