-- Matrix products. The shape under test is that of the left factor.
local reference = require "spec.support.references.reference"
local samplers = require "spec.support.samplers"
local tolerances = require "spec.support.tolerances"

local function transposed_if(flag, grid)
  return flag == "T" and grid:transposed() or grid
end

local function product(ta, tb)
  return {
    name = "mul",
    variant = ta .. tb,
    parameters = { -1.5, 0, ta, tb },
    tolerance = tolerances.product,
    shapes = { { 65, 130 }, { 1, 300 }, { 300, 1 } },
    inputs = function(nrow, inner)
      local ncol = (nrow + inner) % 6 + 1
      local a = samplers.grid(samplers.signed, nrow, inner)
      local b = samplers.grid(samplers.signed, inner, ncol)
      return transposed_if(ta, a), transposed_if(tb, b)
    end,
    expect = function(a, b, alpha)
      return reference.product(transposed_if(ta, a), transposed_if(tb, b), alpha)
    end,
  }
end

local by_default = product("N", "N")
by_default.variant, by_default.parameters = "by default", {}

local operator = product("N", "N")
operator.name, operator.variant, operator.parameters = "a * b", nil, {}
function operator.call(a, b)
  return a * b
end

local linear = product("N", "T")
linear.name, linear.variant, linear.parameters = "linear", nil, {}

return { linear, by_default, product("N", "T"), product("T", "N"), product("T", "T"), operator }
