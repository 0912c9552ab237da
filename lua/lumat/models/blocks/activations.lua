--- The activation functions, under the names that config.json gives them.
local lumat = require "lumat"
local settings = require "lumat.models.loading.settings"

local functions = {
  gelu = lumat.gelu,
  gelu_fast = lumat.gelu_tanh,
  gelu_new = lumat.gelu_tanh,
  gelu_pytorch_tanh = lumat.gelu_tanh,
  relu = lumat.relu,
  silu = lumat.silu,
  swish = lumat.silu,
  tanh = lumat.tanh,
}

return { of = functions, NAME = settings.key_of(functions) }
