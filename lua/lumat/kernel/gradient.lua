--- The gradient of a kernel by one of its arguments: another kernel, which takes the same arguments
--- and then the gradient of the result.
local Node = require "lumat.kernel.node"
local internal = require("lumat.native").internal
local rules = require "lumat.derivatives"(require "lumat.kernel.fn")
local traced = require "lumat.kernel.traced"

--- For the argument and each node that depends on it, which of its operands do.
---@param nodes lumat.Node[] each after its operands
---@param argument lumat.Node
---@return table<lumat.Node, table<integer, boolean>>
local function dependents(nodes, argument)
  local needs = { [argument] = {} }
  for _, node in ipairs(nodes) do
    local rule = rules[node.formula]
    for k, operand in ipairs(node) do
      if needs[operand] and not rule.constant and k ~= rule.constant_argument then
        needs[node] = needs[node] or {}
        needs[node][k] = true
      end
    end
  end
  return needs
end

--- Hands `grad` back from the result, through every node that depends on the argument.
---@param argument lumat.Node
---@param result lumat.Node
---@param grad lumat.Traced
---@return lumat.Element
local function gradient_by(argument, result, grad)
  local nodes = Node.ancestry(result)
  local needs, totals = dependents(nodes, argument), { [result] = grad }
  for position = #nodes, 1, -1 do
    local node, operands = nodes[position], {}
    if node.formula and needs[node] and totals[node] then
      for k, operand in ipairs(node) do
        operands[k] = operand.constant or traced.value(operand)
      end
      local step = { needs = needs[node], output = traced.value(node) }
      local gradients = { rules[node.formula].backward(step, totals[node], unpack(operands)) }
      for k, operand in ipairs(node) do
        if needs[node][k] then
          totals[operand] = totals[operand] and totals[operand] + gradients[k] or gradients[k]
        end
      end
    end
  end
  return totals[argument] or 0
end

---@param kernel lumat.Kernel
---@param k integer
---@return table
local function differentiate(kernel, k)
  local arguments = { unpack(kernel.arguments) }
  arguments[#arguments + 1] = Node.argument()
  local gradient = traced.without_limit(function()
    return gradient_by(arguments[k], kernel.result, traced.value(arguments[#arguments]))
  end)
  local result = Node.simplified(arguments, traced.node("lumat.grad", "a gradient", gradient))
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
---@param grad lumat.Matrix the gradient of the kernel's result, or of its sums
---@param kernel lumat.Kernel
---@param ... lumat.Input
---@return lumat.Matrix
return function(k, grad, kernel, ...)
  kernel.gradients[k] = kernel.gradients[k] or differentiate(kernel, k)
  local inputs = { ... }
  inputs[#inputs + 1] = grad
  local input = inputs[k] --[[@as lumat.Matrix]]
  return form_for(input, inputs)(kernel.gradients[k], unpack(inputs))
end
