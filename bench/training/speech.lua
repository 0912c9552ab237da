--- A speech network: spliced frames, seven sigmoid layers, and a class for each tied state.
--- training.py has the same sizes.
local lumat = require "lumat"
local nn = require "lumat.nn"

local INPUTS, WIDTH, HIDDEN_LAYERS, OUTPUTS, FRAMES = 429, 2048, 7, 3001, 1024

local speech = { BATCH_SIZE = 256 }

---@return nn.Layer
function speech.network()
  local layers = {}
  for layer = 1, HIDDEN_LAYERS do
    table.insert(layers, nn.Linear(layer == 1 and INPUTS or WIDTH, WIDTH))
    table.insert(layers, nn.Sigmoid())
  end
  table.insert(layers, nn.Linear(WIDTH, OUTPUTS))
  return nn.Sequential(layers)
end

--- Random frames and labels: the time does not depend on them.
---@return lumat.Matrix[]
function speech.frames()
  return {
    lumat.randn(FRAMES, INPUTS),
    lumat.rand(FRAMES, OUTPUTS):rowargmax():to { device = "cpu" },
  }
end

return speech
