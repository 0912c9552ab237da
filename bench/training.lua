--- lumat's side of bench/training.py: trains for an epoch at each line of standard input.
--- Arguments: the folder of Fashion-MNIST, the device and the seed.
package.path = arg[0]:gsub("[^/]*$", "../examples/?.lua;", 1) .. package.path
local fashion_data = require "fashion_data"
local lumat = require "lumat"
local nn = require "lumat.nn"

local folder, device, seed = arg[1], arg[2], assert(tonumber(arg[3])) --[[@as integer]]
lumat.set_default { device = device }
lumat.seed(seed)
local training_set, test_set = fashion_data.load(folder)
local test_images, test_labels = unpack(test_set)
local model = nn.Sequential {
  nn.Linear(784, 256),
  nn.ReLU(),
  nn.Linear(256, 128),
  nn.ReLU(),
  nn.Linear(128, 10),
}
local params = model:parameters()
local optimizer = nn.Adam(params, { lr = 1e-3 })

local function epoch()
  for images, labels in nn.batches(training_set, { size = 128, shuffle = true }) do
    local _, grads = lumat.grad(function()
      return nn.cross_entropy(model(images), labels)
    end, params)
    optimizer:step(grads)
  end
  lumat.sync()
  return "done"
end

io.stdout:setvbuf("line")
print(("lumat %s, %d threads"):format(lumat._VERSION, lumat.threads()))
for request in io.lines() do
  print(request == "epoch" and epoch() or nn.accuracy(model(test_images), test_labels))
end
