local formulas = require "spec.support.references.formulas"
local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local fn = lumat.fn

local function gradients_of(compute, params)
  local _, grads = lumat.grad(function()
    return compute(unpack(params)):allsum()
  end, params)
  return grads
end

gradients.in_double("the gradient of a kernel", function(opts)
  before_each(function()
    math.randomseed(8)
  end)

  it("of a random formula agrees with central differences", function()
    for trial = 1, opts.device == "cpu" and 40 or 2 do
      local kernel = formulas.kernel_of(formulas.random(trial > 2 and math.random(8) or nil))
      local x, row, column = lumat.randn(2, 3), lumat.randn(1, 3), lumat.randn(2, 1)
      gradients.assert_right(function()
        return kernel(x, row, column)
      end, { x, row, column })
    end
  end)

  it("passes through the sums, and through what only kernels have", function()
    local kernel = lumat.kernel(function(a, b, c, d)
      return fn.sin(a) * fn.cos(b) + fn.erf(a * c) + (2 + a % 1) ^ b + d ^ a + fn.clamp(a, b, b + 1)
    end)
    local row, column, single = lumat.randn(1, 3), lumat.randn(5, 1), lumat.randn(1, 1)
    for _, form in ipairs { "rowsum", "colsum", "allsum" } do
      gradients.assert_right(function()
        return kernel[form](kernel, row, column, single, 1.5)
      end, { row, column, single })
    end
  end)

  it("chooses at kinks, and lets NaN through, as the separate operations do", function()
    local function formula(f, x, y)
      local kinks = f.abs(x) + 2 * f.relu(x) + 4 * f.maximum(x, y) + 8 * f.minimum(x, 0)
      return kinks + 16 * f.clamp(x, 0, 1) + f.where(f.gt(y, 0), f.log(y), 0) + x ^ 0
    end
    local kernel = lumat.kernel(function(x, y)
      return formula(fn, x, y)
    end)
    local params = { lumat.matrix { 0, 1, -1, 2, 0 / 0 }, lumat.matrix { 0, 1, -2, 4, 1 } }
    local fused = gradients_of(kernel, params)
    local unfused = gradients_of(function(x, y)
      return formula(lumat, x, y)
    end, params)
    for k = 1, 2 do
      suite.assert_matrix(unfused[k]:totable(), fused[k])
    end
  end)
end)

suite.on_cpu("the gradient of a kernel", function()
  local opts = { dtype = "double", device = "cpu" }

  it("is zero by an argument that is unused or only compared", function()
    local kernel = lumat.kernel(function(x, limit, _)
      return fn.where(fn.lt(x, limit), x, 0)
    end)
    local params =
      { lumat.matrix({ 1, 3 }, opts), lumat.full(1, 1, 2, opts), lumat.ones(3, 1, opts) }
    local grads = gradients_of(kernel, params)
    suite.assert_matrix({ { 3, 0 } }, grads[1])
    suite.assert_matrix({ { 0 } }, grads[2])
    suite.assert_matrix({ { 0 }, { 0 }, { 0 } }, grads[3])
  end)

  it("by a traced exponent of 0 is the logarithm", function()
    local power = lumat.kernel(fn.pow, 2)
    local grads = gradients_of(power, { lumat.matrix({ 3, 0 }, opts), lumat.zeros(1, 2, opts) })
    suite.assert_matrix(0, grads[1])
    suite.assert_matrix({ { math.log(3), 0 } }, grads[2], 1e-15)
  end)

  it("reaches the last of 16 arguments, and the start of 1000 operations", function()
    local kernel = lumat.kernel(function(...)
      local x = select(16, ...)
      for _ = 1, 1000 do
        x = fn.gelu_tanh_grad(1, x)
      end
      return x
    end, 16)
    local arguments = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, lumat.ones(1, 2, opts) }
    gradients.assert_right(function()
      return kernel(unpack(arguments)):to { dtype = "double" } + arguments[16]
    end, { arguments[16] })
  end)

  it("is not lost through into, nor spoilt by it", function()
    local double = lumat.kernel(function(x)
      return 2 * x
    end)
    local x, other = lumat.ones(2, 2, opts), lumat.ones(2, 2, opts)
    suite.assert_fails(function()
      gradients_of(function()
        return double:into(other, x)
      end, { x })
    end, "lumat.kernel:into", "would lose its gradient")
    suite.assert_fails(function()
      gradients_of(function()
        return double:into(x, other)
      end, { x })
    end, "would overwrite a matrix that the gradient needs")
  end)

  it("has a rule for every function of lumat.fn", function()
    local rules = require "lumat.derivatives"(fn)
    for name in pairs(fn) do
      assert(rules[name] or name == "add", name)
    end
  end)
end)
