--- What may follow `is`.
local arguments = require "lumat.jinja.arguments"
local arithmetic = require "lumat.jinja.arithmetic"
local comparison = require "lumat.jinja.comparison"
local values = require "lumat.jinja.values"

local taking = arguments.taking

---@type table<string, lumat.JinjaBuiltin>
local tests = {}

-- An undefined value passes for an empty sequence.
for name, kinds in pairs {
  boolean = { "bool" },
  callable = { "function", "loop", "undefined" },
  float = { "float" },
  integer = { "int" },
  iterable = { "str", "list", "tuple", "range", "dict", "dict view", "generator", "undefined" },
  mapping = { "dict" },
  none = { "none" },
  number = { "int", "float", "bool" },
  sequence = { "str", "list", "tuple", "range", "dict", "undefined" },
  string = { "str" },
  undefined = { "undefined" },
} do
  local passes = {}
  for _, kind in ipairs(kinds) do
    passes[kind] = true
  end
  tests[name] = taking("", function(value)
    return passes[values.kind(value)] == true
  end)
end

for operator, names in pairs {
  ["=="] = { "eq", "equalto" },
  ["!="] = { "ne" },
  ["<"] = { "lt", "lessthan" },
  ["<="] = { "le" },
  [">"] = { "gt", "greaterthan" },
  [">="] = { "ge" },
  ["in"] = {},
} do
  tests[operator] = taking("other", comparison[operator])
  for _, name in ipairs(names) do
    tests[name] = tests[operator]
  end
end

for name, constant in pairs { ["true"] = true, ["false"] = false } do
  tests[name] = taking("", function(value)
    return value == constant
  end)
end

for name, rest in pairs { even = 0, odd = 1 } do
  tests[name] = taking("", function(value)
    return values.number(arithmetic["%"](value, 2)) == rest
  end)
end

tests.divisibleby = taking("num", function(value, divisor)
  return values.number(arithmetic["%"](value, divisor)) == 0
end)
tests.defined = taking("", function(value)
  return values.kind(value) ~= "undefined"
end)
tests.sameas = taking("other", rawequal)

return tests
