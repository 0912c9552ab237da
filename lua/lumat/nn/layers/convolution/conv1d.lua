--- Convolution along packed sequences, with a weight of out × (in / groups) × kernel.
local Convolution = require "lumat.nn.layers.convolution.base"
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local windows = require "lumat.nn.layers.convolution.windows"

local Conv1d = Layer.class("Conv1d", Convolution)
Conv1d.axes = 1

---@param x lumat.Matrix
---@param lengths? integer[]
---@param opts? table as Sequential hands them to every layer that takes geometry
---@return lumat.Matrix, integer[]?
function Conv1d:forward(x, lengths, opts)
  check.argument(self.class_name, "the input", x, check.MATRIX)
  if type(opts) == "table" and opts.cache then
    check.fail(self.class_name, "a cache holds no earlier frames for its windows; omit the cache")
  end
  local y, new_lengths = x:conv1d(self.weight, self.bias, windows.options(self, "lengths", lengths))
  return y, lengths and new_lengths
end

return Conv1d
