--- The graph that tracing a kernel's function leaves, and the program that is made of it.
local check = require "lumat.check"
local internal = require("lumat.native").internal

--- An argument, a constant, or a formula of other nodes.
---@class lumat.Node
---@field [integer] lumat.Node the operands
---@field formula? string
---@field constant? number
---@field serial integer greater than those of the operands
---@field depth integer

local Node = {}

local last_serial = 0

---@param node table
---@return lumat.Node
local function numbered(node)
  last_serial = last_serial + 1
  node.serial, node.depth = last_serial, 0
  for _, operand in ipairs(node) do
    node.depth = math.max(node.depth, operand.depth + 1)
  end
  return node
end

---@return lumat.Node
function Node.argument()
  return numbered {}
end

---@param value number
---@return lumat.Node
function Node.constant(value)
  return numbered { constant = value }
end

---@param formula string
---@param operands lumat.Node[]
---@return lumat.Node
function Node.step(formula, operands)
  return numbered { formula = formula, unpack(operands) }
end

--- What `result` is made of, itself included, with each node after its operands.
---@param result lumat.Node
---@return lumat.Node[]
function Node.ancestry(result)
  local nodes, is_listed = { result }, { [result] = true }
  for _, node in ipairs(nodes) do
    for _, operand in ipairs(node) do
      nodes[#nodes + 1] = not is_listed[operand] and operand or nil
      is_listed[operand] = true
    end
  end
  table.sort(nodes, function(a, b)
    return a.serial < b.serial
  end)
  return nodes
end

--- Makes the graph anew, where `replacements` says what stands for each argument.
---@param result lumat.Node
---@param replacements table<lumat.Node, lumat.Node>
---@return lumat.Node
function Node.rebuilt(result, replacements)
  local known = {}
  for _, node in ipairs(Node.ancestry(result)) do
    if node.formula or node.constant then
      local operands, key = {}, node.formula or ("%a"):format(node.constant)
      for k, operand in ipairs(node) do
        operands[k] = replacements[operand]
        key = key .. " " .. operands[k].serial
      end
      -- Equal nodes become one.
      known[key] = known[key] or node.formula and Node.step(node.formula, operands) or node
      replacements[node] = known[key]
    elseif not replacements[node] then
      check.fail("lumat.kernel", "a traced value of another kernel is used; pass it as an argument")
    end
  end
  return replacements[result]
end

--- The graph with equal nodes as one, and how many operations it then has.
---@param arguments lumat.Node[]
---@param result lumat.Node
---@return lumat.Node, integer
function Node.simplified(arguments, result)
  local themselves, operations = {}, 0
  for _, argument in ipairs(arguments) do
    themselves[argument] = argument
  end
  result = Node.rebuilt(result, themselves)
  for _, node in ipairs(Node.ancestry(result)) do
    operations = operations + (node.formula and 1 or 0)
  end
  return result, operations
end

---@param arguments lumat.Node[]
---@param result lumat.Node
---@return userdata
function Node.program(arguments, result)
  local nodes = Node.ancestry(result.formula and result or Node.step("identity", { result }))
  local numbers, constants, steps = {}, {}, {}
  for k, argument in ipairs(arguments) do
    numbers[argument] = k
  end
  for _, node in ipairs(nodes) do
    if node.constant then
      constants[#constants + 1] = node.constant
      numbers[node] = #arguments + #constants
    end
  end
  for _, node in ipairs(nodes) do
    if node.formula then
      local step = { node.formula }
      for k, operand in ipairs(node) do
        step[k + 1] = numbers[operand]
      end
      steps[#steps + 1] = step
      numbers[node] = #arguments + #constants + #steps
    end
  end
  return internal.program(#arguments, constants, steps)
end

return Node
