--- The values that a kernel's function computes with. They are FFI cdata, the only kind of value
--- whose comparison with a number Lua lets a library see.
local Node = require "lumat.kernel.node"
local check = require "lumat.check"
local ffi = require "ffi"

---@class lumat.Traced
---@operator add(lumat.Element): lumat.Traced
---@operator sub(lumat.Element): lumat.Traced
---@operator mul(lumat.Element): lumat.Traced
---@operator div(lumat.Element): lumat.Traced
---@operator mod(lumat.Element): lumat.Traced
---@operator pow(lumat.Element): lumat.Traced
---@operator unm: lumat.Traced

---@alias lumat.Element lumat.Traced|number

local traced = {}

local CALL = "lumat.kernel"
local MAX_OPERATIONS = 1000

local Handle = ffi.typeof("struct { char unused; }")

---@type table<any, lumat.Node>
local node_of = setmetatable({}, { __mode = "k" })

local IS_COMPARISON = { eq = true, ne = true, lt = true, le = true, gt = true, ge = true }

--- The comparisons that nothing has read yet.
---@type table<lumat.Node, true>
local unread = {}

---@param value any
---@return boolean
function traced.is_traced(value)
  return node_of[value] ~= nil
end

---@param node lumat.Node
---@return lumat.Traced
function traced.value(node)
  local handle = Handle() --[[@as lumat.Traced]]
  node_of[handle] = node
  return handle
end

---@param call string
---@param name string
---@param value any
---@return lumat.Node
function traced.node(call, name, value)
  if type(value) == "number" then
    return Node.constant(value)
  elseif not node_of[value] then
    local hint = check.is_live_matrix(value) and "; pass it to the kernel as an argument" or ""
    local got = check.describe(value)
    check.fail(call, "%s must be a traced value or a number, got %s%s", name, got, hint)
  end
  unread[node_of[value]] = nil
  return node_of[value]
end

--- Lua shows no library its `if`, `and`, `or` and `not`, to which a traced value is simply true. A
--- comparison that has gone nowhere else is the mark that they leave.
---@param first lumat.Node of the function that has been traced
function traced.check_comparisons(first)
  local ignored
  for node in pairs(unread) do
    if node.serial > first.serial then
      ignored, unread[node] = node.formula, nil
    end
  end
  if ignored then
    local advice = "Lua's if, and, or and not cannot test it; choose with fn.where"
    check.fail(CALL, "the result of fn.%s is not used: %s", ignored, advice)
  end
end

-- A gradient is several times as long as its function, and is not held to the limit.
local most_operations = MAX_OPERATIONS

---@param count integer
function traced.check_length(count)
  if count > most_operations then
    check.fail(CALL, "a kernel has at most %d operations; split this one", MAX_OPERATIONS)
  end
end

---@generic T
---@param compute fun(): T
---@return T
function traced.without_limit(compute)
  most_operations = math.huge
  local succeeded, result = pcall(compute)
  most_operations = MAX_OPERATIONS
  return check.relay(succeeded, result)
end

---@param formula string
---@param ... lumat.Element
---@return lumat.Traced
function traced.apply(formula, ...)
  local operands = {}
  for k = 1, select("#", ...) do
    operands[k] = traced.node(CALL, "an operand", (select(k, ...)))
  end
  local node = Node.step(formula, operands)
  traced.check_length(node.depth) -- stops a runaway loop at once
  unread[node] = IS_COMPARISON[formula]
  return traced.value(node)
end

local apply = traced.apply

--- The checks and shortcuts for a number as the exponent are those of lumat.pow.
---@param call string
---@param a lumat.Element
---@param p lumat.Element
---@return lumat.Traced
function traced.power(call, a, p)
  if type(p) ~= "number" then
    return apply("pow", a, p)
  elseif p ~= p or math.abs(p) == math.huge then
    check.fail(call, "p must be finite, got %s", p)
  end
  return p == 0 and apply("where", 0, a, 1)
    or p == 1 and apply("identity", a)
    or p == 2 and apply("square", a)
    or p == 0.5 and apply("sqrt", a)
    or p == -1 and apply("div_elem", 1, a)
    or apply("pow", a, p)
end

---@param symbols string
---@param names string
---@return function
local function refusing(symbols, names)
  local reason = "a traced value stands for every element, so Lua's %s cannot compare it; "
    .. "use %s, and choose with fn.where"
  return function(a, b)
    -- `x == nil` asks whether there is a value, and has an answer.
    if type(a) ~= "nil" and type(b) ~= "nil" then
      check.fail(CALL, reason, symbols, names)
    end
    return false
  end
end

-- stylua: ignore
ffi.metatype(Handle, {
  __add = function(a, b) return apply("plus", a, b) end,
  __sub = function(a, b) return apply("minus", a, b) end,
  __mul = function(a, b) return apply("mul_elem", a, b) end,
  __div = function(a, b) return apply("div_elem", a, b) end,
  __mod = function(a, b) return a - apply("floor", a / b) * b end,
  __pow = function(a, p) return traced.power(CALL, a, p) end,
  __unm = function(a) return a * -1 end,
  __lt = refusing("< and >", "fn.lt or fn.gt"),
  __le = refusing("<= and >=", "fn.le, fn.ge or fn.lt"),
  __eq = refusing("== and ~=", "fn.eq, fn.ne or fn.lt"),
  __index = function(_, key)
    check.fail(CALL, "a traced element has no %s; use lumat.fn", check.describe(key))
  end,
  __tostring = function() return "a traced value" end,
})

return traced
