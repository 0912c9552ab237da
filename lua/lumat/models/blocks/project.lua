--- The products of the blocks, each with the work next to it. No block calls a projection in any
--- other way. A layer here may be anything that a user has put in the place of a Linear.
local Dropout = require "lumat.nn.layers.dropout"
local Linear = require "lumat.nn.layers.linear"
local internal = require("lumat.native").internal
local lumat = require "lumat"

local project = {}

local FUSED_ACTIVATIONS = {}
for _, name in ipairs { "gelu", "gelu_tanh", "relu", "silu", "tanh" } do
  FUSED_ACTIVATIONS[lumat[name]] = name
end

local linear_forward, dropout_forward = Linear.forward, Dropout.forward

--- activation(layer(x)) times `factor`, plus `addend`, in one pass over the result. It is nil if
--- the steps must be taken one by one: for a gradient, a user's own layer, or a telling error.
---@param x lumat.Matrix
---@param layer nn.Class
---@param activation? string
---@param factor? lumat.Matrix
---@param addend? lumat.Matrix
---@return lumat.Matrix?
local function fused(x, layer, activation, factor, addend)
  if type(layer) ~= "table" or layer.forward ~= linear_forward or internal.is_recording() then
    return nil
  end
  local succeeded, y =
    pcall(internal.fused_linear, x, layer.weight, layer.bias, activation, factor, addend)
  return succeeded and y or nil
end

--- Each layer's result for the same input.
---@param x lumat.Matrix
---@param ... nn.Class
---@return lumat.Matrix ...
function project.each(x, ...)
  local results = {}
  for k, layer in ipairs { ... } do
    results[k] = fused(x, layer) or layer(x)
  end
  return unpack(results)
end

--- The result of one layer that stands for several, cut into columns in these proportions.
---@param x lumat.Matrix
---@param layer nn.Class
---@param ... integer
---@return lumat.Matrix ...
function project.split(x, layer, ...)
  local y, total, results, last = fused(x, layer) or layer(x), 0, {}, 0
  for _, share in ipairs { ... } do
    total = total + share
  end
  for k, share in ipairs { ... } do
    local first = last + 1
    last = last + share * y:ncol() / total
    results[k] = y:cols(first, last)
  end
  return unpack(results)
end

---@param x lumat.Matrix
---@param layer nn.Class
---@param activation function
---@return lumat.Matrix
function project.activated(x, layer, activation)
  local name = FUSED_ACTIVATIONS[activation]
  return name and fused(x, layer, name) or activation((layer(x)))
end

--- activation(gate(x)) times up(x). Without `up`, it is the second half of the gate's columns.
---@param x lumat.Matrix
---@param gate nn.Class
---@param up? nn.Class
---@param activation function
---@return lumat.Matrix
function project.gated(x, gate, up, activation)
  if not up then
    local gates, values = project.split(x, gate, 1, 1)
    return lumat.mul_elem(activation(gates), values)
  end
  local gates = project.activated(x, gate, activation)
  return fused(x, up, nil, gates) or lumat.mul_elem(gates, (up(x)))
end

--- residual + dropout(layer(x)), which ends attention and the feed-forward network.
---@param x lumat.Matrix
---@param layer nn.Class
---@param dropout? nn.Class
---@param residual? lumat.Matrix
---@return lumat.Matrix
function project.output(x, layer, dropout, residual)
  local is_idle = not dropout
    or type(dropout) == "table" and dropout.forward == dropout_forward and not dropout.training
  local sum = is_idle and fused(x, layer, nil, nil, residual)
  if sum then
    return sum
  end
  local y = layer(x)
  y = dropout and dropout(y) or y
  return residual and residual + y or y
end

return project
