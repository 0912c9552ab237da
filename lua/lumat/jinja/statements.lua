--- Runs the blocks that parser.lua reads, and collects what they write.
local arguments = require "lumat.jinja.arguments"
local evaluate = require "lumat.jinja.expressions"
local limits = require "lumat.jinja.limits"
local printing = require "lumat.jinja.printing"
local text = require "lumat.jinja.text"
local values = require "lumat.jinja.values"

---@alias lumat.JinjaJump "break"|"continue"

--- By the node's type.
---@type table<string, fun(node: table, scope: lumat.JinjaScope, output: table): lumat.JinjaJump?>
local runners = {}

---@param body lumat.JinjaNode[]
---@param scope lumat.JinjaScope
---@param output lumat.JinjaText[]
---@return lumat.JinjaJump?
local function run(body, scope, output)
  for _, node in ipairs(body) do
    limits.line = node.line
    local jump = limits.descend(runners[node.type], node, scope, output)
    if jump then
      return jump
    end
  end
end

--- What the body writes.
---@param body lumat.JinjaNode[]
---@param scope lumat.JinjaScope
---@return lumat.JinjaText, lumat.JinjaJump?
local function capture(body, scope)
  local output = { bytes = 0 }
  local jump = run(body, scope, output)
  return text.join(output), jump
end

---@param output table
---@param value lumat.JinjaValue
local function write(output, value)
  local piece = printing.str(value)
  output[#output + 1], output.bytes = piece, output.bytes + #piece.bytes
  if output.bytes > limits.MOST_BYTES then
    limits.fail("the template writes more than %d MB", limits.MOST_BYTES / 2 ^ 20)
  end
end

--- What is set in an inner scope ends with it.
---@param scope lumat.JinjaScope
---@return lumat.JinjaScope
local function inside(scope)
  return setmetatable({}, { __index = scope })
end

---@param target lumat.JinjaNode a variable, a tuple of targets, or a field of a namespace
---@param value lumat.JinjaValue
---@param scope lumat.JinjaScope
local function assign(target, value, scope)
  limits.spend(1)
  if target.type == "variable" then
    scope[target.name] = value
  elseif target.type == "tuple" then
    for k, item in ipairs(values.unpack(value, #target)) do
      assign(target[k], item, scope)
    end
  else
    values.expect(evaluate(target.subject, scope), "namespace").by_key[target.name.bytes] = value
  end
end

function runners.output(node, scope, output)
  write(output, evaluate(node.value, scope))
end

runners["if"] = function(node, scope, output)
  for _, branch in ipairs(node.branches) do
    limits.line = branch.line
    if not branch.condition or values.is_true(evaluate(branch.condition, scope)) then
      return run(branch.body, scope, output)
    end
  end
end

---@param node lumat.JinjaNode
---@param scope lumat.JinjaScope
---@return lumat.JinjaLoop
local function new_loop(node, scope)
  local all, tried = values.items(evaluate(node.value, scope)), 0
  local items = node.filter and {} or all
  local function chosen(count)
    while node.filter and #items < count and tried < #all do
      local inner = inside(scope)
      tried = tried + 1
      assign(node.target, all[tried], inner)
      if values.is_true(evaluate(node.filter, inner)) then
        items[#items + 1] = all[tried]
      end
    end
    return items
  end
  return { kind = "loop", index = 0, chosen = chosen }
end

runners["for"] = function(node, scope, output)
  local loop, has_finished_one = new_loop(node, scope), false
  while #loop.chosen(loop.index + 1) > loop.index do
    local inner = inside(scope)
    inner.loop, loop.index = loop, loop.index + 1
    assign(node.target, loop.chosen(0)[loop.index], inner)
    local jump = run(node.body, inner, output)
    if jump == "break" then
      break
    end
    has_finished_one = has_finished_one or not jump -- which is what Jinja's else asks
  end
  if node.branches[2] and not has_finished_one then
    return run(node.branches[2].body, inside(scope), output)
  end
end

runners["break"] = function(node)
  return node.type
end
runners.continue = runners["break"]

--- The block's text, after the filters that its tag names.
---@param node lumat.JinjaNode
---@param scope lumat.JinjaScope
---@return lumat.JinjaValue, lumat.JinjaJump?
local function filtered(node, scope)
  local inner = inside(scope)
  local value, jump = capture(node.body, inner)
  for _, filter in ipairs(not jump and node.filters or {}) do
    local subject = { type = "constant", value = value }
    value = evaluate(setmetatable({ subject = subject }, { __index = filter }), inner)
  end
  return value, jump
end

function runners.set(node, scope)
  if node.value then
    return assign(node.target, evaluate(node.value, scope), scope)
  end
  local value, jump = filtered(node, scope)
  return jump or assign(node.target, value, scope)
end

function runners.filter(node, scope, output)
  local value, jump = filtered(node, scope)
  return jump or write(output, value)
end

-- transformers' mark around the assistant's words changes no text.
runners.generation = runners.filter

function runners.macro(node, scope)
  local names = {}
  limits.spend(#node.parameters)
  for k, parameter in ipairs(node.parameters) do
    names[k] = parameter.name
  end
  local function call(_, given)
    local inner, matched, line = inside(scope), arguments.match(names, given), limits.line
    limits.spend(#names)
    for k, name in ipairs(names) do
      inner[name] = matched[k] == nil and values.undefined("%.80s was not passed", name)
        or matched[k]
    end
    for k, parameter in ipairs(node.parameters) do
      if matched[k] == nil and parameter.default then
        inner[parameter.name] = evaluate(parameter.default, inner)
      end
    end
    local result = capture(node.body, inner)
    limits.line = line
    return result
  end
  scope[node.name] = { kind = "function", call = call }
end

return capture
