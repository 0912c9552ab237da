--- lumat.fn: the elementwise operations, for the single elements of a kernel's function.
local check = require "lumat.check"
local internal = require("lumat.native").internal
local traced = require "lumat.kernel.traced"

local apply = traced.apply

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

--- The operations that are more than the formula of the same name.
local composite = {}

---@param a lumat.Element
---@param b lumat.Element
---@param alpha? lumat.Element
---@param beta? lumat.Element
---@return lumat.Traced
function composite.add(a, b, alpha, beta)
  return apply("plus", term(a, alpha), term(b, beta))
end

---@param a lumat.Element
---@param p lumat.Element
---@return lumat.Traced
function composite.pow(a, p)
  return traced.power("lumat.fn.pow", a, p)
end

---@param a lumat.Element
---@param lo lumat.Element
---@param hi lumat.Element
---@return lumat.Traced
function composite.clamp(a, lo, hi)
  if type(lo) == "number" and type(hi) == "number" and not (lo <= hi) then -- luacheck: ignore 581
    check.fail("lumat.fn.clamp", "lo must not exceed hi, got %s and %s", lo, hi)
  end
  return apply("clamp", a, lo, hi)
end

---@param name string
---@param arguments lumat.Declared[]
---@return fun(...: lumat.Element): lumat.Traced
local function on_elements(name, arguments)
  local call = "lumat.fn." .. name
  return function(...)
    check.no_more(call, select(#arguments + 1, ...))
    for k, argument in ipairs(arguments) do
      local value = select(k, ...)
      if type(value) ~= "nil" or not argument.is_optional then
        traced.node(call, argument.name, value)
      end
    end
    return composite[name] and composite[name](...) or apply(name, ...)
  end
end

---@type table<string, fun(...: lumat.Element): lumat.Traced>
local fn = {}
for _, name in ipairs(internal.operations) do
  local operation = internal.declaration(name) ---@type lumat.Declaration
  fn[name] = operation.kind == "elementwise" and on_elements(name, operation.arguments) or nil
end
return fn
