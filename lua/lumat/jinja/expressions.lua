--- Evaluates the expressions that grammar.lua reads.
local arguments = require "lumat.jinja.arguments"
local arithmetic = require "lumat.jinja.arithmetic"
local comparison = require "lumat.jinja.comparison"
local filters = require "lumat.jinja.filters"
local limits = require "lumat.jinja.limits"
local members = require "lumat.jinja.members"
local tests = require "lumat.jinja.tests"
local values = require "lumat.jinja.values"

--- The variables by their names. Those of the enclosing scopes show through.
---@alias lumat.JinjaScope table<string, lumat.JinjaValue>

--- By the node's type.
---@type table<string, fun(node: lumat.JinjaNode, scope: lumat.JinjaScope): lumat.JinjaValue>
local evaluators = {}

---@param node lumat.JinjaNode
---@param scope lumat.JinjaScope
---@return lumat.JinjaValue
local function evaluate(node, scope)
  return limits.descend(evaluators[node.type], node, scope)
end

---@param nodes lumat.JinjaNode[]
---@param scope lumat.JinjaScope
---@return lumat.JinjaValue[]
local function evaluate_all(nodes, scope)
  local results = {}
  for k, node in ipairs(nodes) do
    results[k] = evaluate(node, scope)
  end
  return results
end

---@param nodes? lumat.JinjaNode[]
---@param scope lumat.JinjaScope
---@return lumat.JinjaArguments
local function evaluate_arguments(nodes, scope)
  local given = arguments.of()
  local function add_named(name, value)
    given.names[#given.names + 1], given.named[#given.named + 1] = name, value
  end
  for _, node in ipairs(nodes or {}) do
    local value = evaluate(node.value, scope)
    if node.spread == "**" then
      for _, entry in ipairs(values.entries(values.expect(value, "dict"))) do
        add_named(values.expect(entry.items[1], "str"), entry.items[2])
      end
    elseif node.spread then
      local items = values.items(value)
      limits.allow_list(#given + #items)
      table.move(items, 1, #items, #given + 1, given)
    elseif node.name then
      add_named(node.name, value)
    else
      given[#given + 1] = value
    end
  end
  return given
end

function evaluators.constant(node)
  return node.value
end

function evaluators.variable(node, scope)
  local value = scope[node.name]
  return value == nil and values.undefined("%.80s is undefined", node.name) or value
end

function evaluators.list(node, scope)
  return values.list(evaluate_all(node, scope), node.type)
end
evaluators.tuple = evaluators.list

function evaluators.dict(node, scope)
  local keys, contents = {}, {}
  for k, entry in ipairs(node) do
    keys[k], contents[k] = evaluate(entry[1], scope), evaluate(entry[2], scope)
  end
  return values.dict(keys, contents)
end

function evaluators.attribute(node, scope)
  return members.attribute(evaluate(node.subject, scope), node.name)
end

function evaluators.item(node, scope)
  return members.item(evaluate(node.subject, scope), evaluate(node[1], scope))
end

function evaluators.slice(node, scope)
  return members.slice(evaluate(node.subject, scope), unpack(evaluate_all(node, scope)))
end

function evaluators.call(node, scope)
  local callee = values.expect(evaluate(node.subject, scope), "function")
  return callee.call(callee.subject, evaluate_arguments(node.arguments, scope))
end

function evaluators.filter(node, scope)
  local filter = filters[node.name] or limits.lacks("the filter %s", node.name)
  return filter(evaluate(node.subject, scope), evaluate_arguments(node.arguments, scope))
end

function evaluators.test(node, scope)
  local test = tests[node.name] or limits.lacks("the test %s", node.name)
  local passes = test(evaluate(node.subject, scope), evaluate_arguments(node.arguments, scope))
  return passes == not node.is_negated
end

function evaluators.sign(node, scope)
  local value = evaluate(node[1], scope)
  if not values.number(value) then
    values.refuse(value, "%s cannot take a sign")
  end
  return arithmetic["*"](node.sign == "-" and -1 or 1, value)
end

-- In the next three, operands and operators take turns.

function evaluators.arithmetic(node, scope)
  local result = evaluate(node[1], scope)
  for k = 2, #node, 2 do
    result = arithmetic[node[k]](result, evaluate(node[k + 1], scope))
  end
  return result
end

function evaluators.comparison(node, scope)
  local left = evaluate(node[1], scope)
  for k = 2, #node, 2 do
    local right = evaluate(node[k + 1], scope)
    if not comparison[node[k]](left, right) then
      return false
    end
    left = right
  end
  return true
end

function evaluators.logic(node, scope)
  local result = evaluate(node[1], scope)
  for k = 2, #node, 2 do
    if values.is_true(result) == (node[k] == "or") then
      break
    end
    result = evaluate(node[k + 1], scope)
  end
  return result
end

function evaluators.negation(node, scope)
  return not values.is_true(evaluate(node[1], scope))
end

function evaluators.conditional(node, scope)
  if values.is_true(evaluate(node.condition, scope)) then
    return evaluate(node.subject, scope)
  end
  return not node.otherwise and values.undefined "an inline if without else was false"
    or evaluate(node.otherwise, scope)
end

return evaluate
