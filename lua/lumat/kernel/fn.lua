--- lumat.fn: the elementwise operations, for the single elements of a kernel's function.
local check = require "lumat.check"
local traced = require "lumat.kernel.traced"

local apply = traced.apply

---@type table<string, fun(...: lumat.Element): lumat.Traced>
local fn = {}

--- An operand whose name ends in ? may be left out.
---@param names string
---@param operand_names string[]
---@param compute? fun(...: any): lumat.Traced by default the formula of the same name
local function define(names, operand_names, compute)
  for name in names:gmatch("%S+") do
    local call = "lumat.fn." .. name
    fn[name] = function(...)
      check.no_more(call, select(#operand_names + 1, ...))
      for k, operand_name in ipairs(operand_names) do
        local operand = select(k, ...)
        if type(operand) ~= "nil" or not operand_name:find("?", 1, true) then
          traced.node(call, operand_name:match("%a+"), operand)
        end
      end
      return compute and compute(...) or apply(name, ...)
    end
  end
end

define("exp log sqrt abs sigmoid tanh relu gelu gelu_tanh softplus sin cos erf floor", { "a" })
define("mul_elem div_elem maximum minimum eq ne lt le gt ge", { "a", "b" })
define("sigmoid_grad tanh_grad relu_grad", { "err", "output" })
define("log_grad gelu_grad gelu_tanh_grad", { "err", "input" })
define("where", { "cond", "a", "b" })

define("pow", { "a", "p" }, function(a, p)
  return traced.power("lumat.fn.pow", a, p)
end)

define("clamp", { "a", "lo", "hi" }, function(a, lo, hi)
  if type(lo) == "number" and type(hi) == "number" and not (lo <= hi) then -- luacheck: ignore 581
    check.fail("lumat.fn.clamp", "lo must not exceed hi, got %s and %s", lo, hi)
  end
  return apply("clamp", a, lo, hi)
end)

--- As in lumat.add, an input whose factor is the number 0 is not read.
---@param a lumat.Element
---@param factor? lumat.Element
---@return lumat.Element
local function term(a, factor)
  if traced.is_traced(factor) then
    return factor * a
  end
  return (factor or 1) == 1 and a or factor ~= 0 and apply("mul_elem", factor, a) or 0
end

define("add", { "a", "b", "alpha?", "beta?" }, function(a, b, alpha, beta)
  return apply("plus", term(a, alpha), term(b, beta))
end)

return fn
