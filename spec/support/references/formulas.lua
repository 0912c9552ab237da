-- Formulas for the specs of lumat.kernel. Each is written once, over a library of operations:
-- lumat.fn traces it, and lumat runs it one operation at a time.
local lumat = require "lumat"

local formulas = {}

-- Each keeps moderate values moderate, and its own operands within its domain.
-- stylua: ignore
local OPERATIONS = {
  function(f, a) return f.exp(f.tanh(a)) end,
  function(f, a) return f.log(f.abs(a) + 0.5) end,
  function(f, a) return f.sqrt(a ^ 2 + 1) end,
  function(f, a, b) return f.sigmoid(a) - f.relu(b) end,
  function(f, a, b) return f.gelu(a) + f.gelu_tanh(-b) end,
  function(f, a) return f.pow(f.softplus(a) + 0.25, -0.7) end,
  function(f, a, b) return f.mul_elem(a, f.clamp(b, -0.75, 1.25)) end,
  function(f, a, b) return a / (2 + f.abs(b)) + f.div_elem(1, 1 + b ^ 2) end,
  function(f, a, b) return f.add(f.maximum(a, 0.3), f.minimum(a, b), 0.5, -0.25) end,
  function(f, a, b, x) return f.where(f.lt(x, 0.1), a, b) end,
  function(f, a, _, x) return a + f.le(x, 0) - f.gt(x, 1) + 2 * f.ge(-1, x) end,
  function(f, a, _, x) return f.where(f.ne(x, x), 7, a) - f.eq(f.relu(x), 0) end,
  function(f, a, b) return f.sigmoid_grad(a, f.sigmoid(b)) + f.tanh_grad(b, f.tanh(a)) end,
  function(f, a, b, x) return f.relu_grad(a, x) - f.log_grad(b, 1 + a ^ 2) end,
  function(f, a, b) return (f.gelu_grad(a, b) + f.gelu_tanh_grad(b, a)) / 2 end,
}

-- A function(library, x, y, z) of `length` operations, by default all of them, in a random order
-- and on random operands. Branches look only at arguments, so rounding cannot flip one.
function formulas.random(length)
  local order, plan = {}, {}
  for k = 1, #OPERATIONS do
    table.insert(order, math.random(k), OPERATIONS[k])
  end
  for k = 1, length or #order do
    plan[k] = { order[k], math.random(k + 2), math.random(3) }
  end
  return function(library, ...)
    local values = { ... }
    local total = values[1] - values[2] + values[3]
    for _, step in ipairs(plan) do
      local operation, other, argument = unpack(step)
      values[#values + 1] = operation(library, values[#values], values[other], values[argument])
      total = total + values[#values] / 4
    end
    return total
  end
end

function formulas.kernel_of(formula)
  return lumat.kernel(function(x, y, z)
    return formula(lumat.fn, x, y, z)
  end)
end

-- The formula by separate operations, on arguments stretched to their common shape.
function formulas.unfused_result(formula, nrow, ncol, opts, ...)
  local stretched = {}
  for k, argument in ipairs { ... } do
    stretched[k] = lumat.zeros(nrow, ncol, opts) + argument
  end
  return formula(lumat, unpack(stretched))
end

return formulas
