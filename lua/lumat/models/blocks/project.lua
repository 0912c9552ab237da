--- The products of the blocks, each with the work next to it. No block calls a projection in any
--- other way. A layer here may be anything that a user has put in the place of a Linear.
local lumat = require "lumat"

local project = {}

--- Each layer's result for the same input.
---@param x lumat.Matrix
---@param ... nn.Class
---@return lumat.Matrix ...
function project.each(x, ...)
  local results = {}
  for k, layer in ipairs { ... } do
    results[k] = layer(x)
  end
  return unpack(results)
end

--- The result of one layer that stands for several, cut into columns in these proportions.
---@param x lumat.Matrix
---@param layer nn.Class
---@param ... integer
---@return lumat.Matrix ...
function project.split(x, layer, ...)
  local y, total, results, last = layer(x), 0, {}, 0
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
  return activation((layer(x)))
end

--- activation(gate(x)) times up(x). Without `up`, it is the second half of the gate's columns.
---@param x lumat.Matrix
---@param gate nn.Class
---@param up? nn.Class
---@param activation function
---@return lumat.Matrix
function project.gated(x, gate, up, activation)
  local gates, values
  if up then
    gates, values = project.each(x, gate, up)
  else
    gates, values = project.split(x, gate, 1, 1)
  end
  return lumat.mul_elem(activation(gates), values)
end

--- residual + dropout(layer(x)), which ends attention and the feed-forward network.
---@param x lumat.Matrix
---@param layer nn.Class
---@param dropout? nn.Class
---@param residual? lumat.Matrix
---@return lumat.Matrix
function project.output(x, layer, dropout, residual)
  local y = layer(x)
  y = dropout and dropout(y) or y
  return residual and residual + y or y
end

return project
