--- The gradient of a kernel by one of its arguments: another kernel, which takes the same arguments
--- and then the gradient of the result.
local Node = require "lumat.kernel.node"
local internal = require("lumat.native").internal
local slopes = require "lumat.kernel.slopes"
local traced = require "lumat.kernel.traced"

---@param nodes lumat.Node[] each after its operands
---@param argument lumat.Node
---@return table<lumat.Node, boolean>
local function dependents(nodes, argument)
  local depends = { [argument] = true }
  for _, node in ipairs(nodes) do
    for k, operand in ipairs(node) do
      depends[node] = depends[node] or depends[operand] and slopes[node.formula][k] and true
    end
  end
  return depends
end

--- Hands `err` back from the result, through every node that depends on the argument.
---@param result lumat.Node
---@param argument lumat.Node
---@param err lumat.Traced
---@return lumat.Element
local function share_of(result, argument, err)
  local nodes = Node.ancestry(result)
  local depends, shares = dependents(nodes, argument), { [result] = err }
  for position = #nodes, 1, -1 do
    local node, operands = nodes[position], {}
    for k, operand in ipairs(node) do
      operands[k] = operand.constant or traced.value(operand)
    end
    for k, operand in ipairs(node) do
      local slope = shares[node] and depends[operand] and slopes[node.formula][k]
      if slope then
        local share = slope(shares[node], traced.value(node), unpack(operands))
        shares[operand] = shares[operand] and shares[operand] + share or share
      end
    end
  end
  return shares[argument] or 0
end

---@param kernel lumat.Kernel
---@param k integer
---@return table
local function differentiate(kernel, k)
  local arguments = { unpack(kernel.arguments) }
  arguments[#arguments + 1] = Node.argument()
  local share = traced.without_limit(function()
    return share_of(kernel.result, arguments[k], traced.value(arguments[#arguments]))
  end)
  local result = Node.simplified(arguments, traced.node("lumat.grad", "a gradient", share))
  return { Node.program(arguments, result) }
end

--- The call that sums over all that the input was broadcast along.
---@param input lumat.Matrix
---@param inputs lumat.Input[]
---@return function
local function form_for(input, inputs)
  local sums_down, sums_across = false, false
  for _, other in ipairs(inputs) do
    if type(other) ~= "number" then
      sums_down = sums_down or other:nrow() ~= 1 and input:nrow() == 1
      sums_across = sums_across or other:ncol() ~= 1 and input:ncol() == 1
    end
  end
  return sums_down and internal[sums_across and "kernel:allsum" or "kernel:colsum"]
    or internal[sums_across and "kernel:rowsum" or "kernel"]
end

---@param k integer which argument
---@param err lumat.Matrix the gradient of the kernel's result, or of its sums
---@param kernel lumat.Kernel
---@param ... lumat.Input
---@return lumat.Matrix
return function(k, err, kernel, ...)
  kernel.gradients[k] = kernel.gradients[k] or differentiate(kernel, k)
  local inputs = { ... }
  inputs[#inputs + 1] = err
  local input = inputs[k] --[[@as lumat.Matrix]]
  return form_for(input, inputs)(kernel.gradients[k], unpack(inputs))
end
