--- The training throughput of all ranks together beside that of one, with one thread each.
package.path = "examples/?.lua;" .. package.path
local command = require "command"
local dist = require "lumat.dist"
local fashion_data = require "fashion_data"
local ffi = require "ffi"
local lumat = require "lumat"
local nn = require "lumat.nn"
local timing = require "bench.harness.timing"

ffi.cdef "int usleep(unsigned microseconds);"

local AVERAGES = 100

local parser = command.parser("ranks.lua", "Times data-parallel training. Start it with mpirun.")
parser:option("--data", "The folder of Fashion-MNIST.", fashion_data.FOLDER)
command.add_whole(parser, "--batch", "Images in a step, for each rank.", 512)
command.add_whole(parser, "--turns", "How often each side is timed.", 9)
local args = parser:parse()
if dist.size() == 1 then
  parser:error("it needs two ranks or more: mpirun -n 2 luajit bench/training/ranks.lua")
end

dist.seed(0)
lumat.set_threads(1)
lumat.set_default { device = args.device }
local training_set = fashion_data.load(args.data)

---@param is_distributed boolean
---@return function epoch, lumat.Matrices params
local function trainer(is_distributed)
  local model = fashion_data.network()
  local params = dist.broadcast(model:parameters())
  local optimizer = nn.Adam(params)
  local batching = { size = args.batch, shuffle = true, distributed = is_distributed }
  local function epoch()
    for images, labels in nn.batches(training_set, batching) do
      local _, grads = lumat.grad(function()
        return nn.cross_entropy(model(images), labels)
      end, params)
      optimizer:step(is_distributed and dist.average(grads, { weight = images:nrow() }) or grads)
    end
  end
  return epoch, params
end

---@param action function
---@return number
local function seconds_of(action)
  dist.barrier()
  return timing.each(1, action)[1]
end

local epoch_alone, epoch_together, params = trainer(false), trainer(true)
local alone, together, averages = {}, {}, {}
for turn = 1, args.turns do
  together[turn] = seconds_of(epoch_together)
  -- The others sleep meanwhile: spinning in a barrier, they could slow rank 0 down.
  alone[turn] = seconds_of(dist.rank() == 0 and epoch_alone or function()
    ffi.C.usleep(1e6 * together[turn] * dist.size())
  end)
  averages[turn] = seconds_of(function()
    for _ = 1, AVERAGES do
      dist.average(params, { weight = 1 })
    end
  end) / AVERAGES
end

if dist.rank() == 0 then
  print("| Ranks | Median epoch | Fastest | Slowest |\n|---|---|---|---|")
  local row = "| %d | %.3f s | %.3f s | %.3f s |"
  print(row:format(1, timing.median(alone)))
  print(row:format(dist.size(), timing.median(together)))
  print(
    ("\nThroughput over that of one rank: %.2f"):format(
      timing.median(alone) / timing.median(together)
    )
  )
  print(("dist.average of the gradients: %.2f ms"):format(1e3 * timing.median(averages)))
end
