--- The layers that only call an operation of that name.
local Layer = require "lumat.nn.layer"
local lumat = require "lumat"

---@type table<string, nn.Class>
local activations = {}

for name in ("LogSoftmax ReLU SiLU Sigmoid Softmax Tanh"):gmatch("%S+") do
  local operation = lumat[name:lower()]
  activations[name] = Layer.class(name)
  activations[name].forward = function(_, x)
    return operation(x)
  end
end

return activations
