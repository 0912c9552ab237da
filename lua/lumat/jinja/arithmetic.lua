--- The operators that compute a number, a text or a list from two values.
local limits = require "lumat.jinja.limits"
local printing = require "lumat.jinja.printing"
local text = require "lumat.jinja.text"
local values = require "lumat.jinja.values"

local IS_LIST = { list = true, tuple = true }

---@param divisor number
---@return number
local function not_zero(divisor)
  return divisor ~= 0 and divisor or limits.fail("division by zero")
end

---@param x number
---@param y number
---@return number with the sign of y
local function remainder(x, y)
  local rest = math.fmod(x, not_zero(y))
  return rest == 0 and 0 * y or (rest < 0) ~= (y < 0) and rest + y or rest
end

--- The operator for two numbers, which gives an int if both are ints.
---@param symbol string
---@param compute fun(x: number, y: number): number, boolean? true if it is a float regardless
---@return fun(a: lumat.JinjaValue, b: lumat.JinjaValue): lumat.JinjaValue
local function numeric(symbol, compute)
  return function(a, b)
    local x, y = values.number(a), values.number(b)
    if not (x and y) then
      local culprit = values.kind(b) == "undefined" and b or a
      values.refuse(culprit, "cannot compute %s %s %s", symbol, values.kind(b))
    end
    local result, is_float = compute(x --[[@as number]], y --[[@as number]])
    is_float = is_float or values.kind(a) == "float" or values.kind(b) == "float"
    return is_float and values.float(result) or values.int(result)
  end
end

local add = numeric("+", function(x, y)
  return x + y
end)
local multiply = numeric("*", function(x, y)
  return x * y
end)
local modulo = numeric("%", remainder)

--- By the operator.
---@type table<string, fun(a: lumat.JinjaValue, b: lumat.JinjaValue): lumat.JinjaValue>
local arithmetic = {
  ["-"] = numeric("-", function(x, y)
    return x - y
  end),
  ["/"] = numeric("/", function(x, y)
    return x / not_zero(y), true
  end),
  ["//"] = numeric("//", function(x, y)
    local quotient = (x - remainder(x, y)) / y
    return quotient == 0 and 0 * (x / y) or math.floor(quotient + 0.5)
  end),
  ["**"] = numeric("**", function(x, y)
    return (y < 0 and not_zero(x) or x) ^ y, y < 0
  end),
}

arithmetic["+"] = function(a, b)
  local kind = values.kind(a) == values.kind(b) and values.kind(a)
  if kind == "str" and (a.is_markup or b.is_markup) then
    return text.as_markup(text.join { printing.html(a), printing.html(b) })
  elseif kind == "str" then
    return text.join { a, b }
  elseif IS_LIST[kind] then
    local items = table.move(a.items, 1, #a.items, 1, {})
    return values.list(table.move(b.items, 1, #b.items, #items + 1, items), kind --[[@as string]])
  end
  return add(a, b)
end

arithmetic["*"] = function(a, b)
  if values.number(a) then
    a, b = b, a
  end
  if values.kind(a) == "str" then
    return text.rep(a, values.expect(b, "int"))
  elseif IS_LIST[values.kind(a)] then
    local items, count = {}, #a.items * math.max(values.expect(b, "int"), 0)
    limits.allow_list(count)
    for k = 1, count do
      items[k] = a.items[(k - 1) % #a.items + 1]
    end
    return values.list(items, a.kind)
  end
  return multiply(a, b)
end

arithmetic["%"] = function(a, b)
  return values.kind(a) == "str" and limits.lacks("formatting a string with %%") or modulo(a, b)
end

arithmetic["~"] = function(a, b)
  return text.join { printing.str(a), printing.str(b) }
end

return arithmetic
