local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local times = lumat.mul_elem

gradients.in_double("lumat.with_gradient", function()
  local x, row
  before_each(function()
    x, row = lumat.matrix { { 1, 2, 3 }, { 4, 5, 6 } }, lumat.matrix { 2, 0, -1 }
  end)

  local function gradients_of(compute)
    local _, grads = lumat.grad(function()
      return compute():allsum()
    end, { x = x, row = row })
    return grads
  end

  local function identity(a)
    return a
  end

  it("gives all gradients in one call, summed over what was broadcast", function()
    local calls = 0
    local scaled = lumat.with_gradient(function(a, factor, b)
      return a:create():mul_elem(a, b) * factor -- an out form, which could not be recorded
    end, function(grad, _, a, factor, b)
      calls = calls + 1
      return times(grad, b) * factor, nil, times(grad, a) * factor
    end)
    suite.assert_matrix({ { 6, 0, -9 }, { 24, 0, -18 } }, scaled(x, 3, row))
    local grads = gradients_of(function()
      return scaled(x, 3, row)
    end)
    suite.assert_matrix({ { 6, 0, -3 }, { 6, 0, -3 } }, grads.x)
    suite.assert_matrix({ { 15, 21, 27 } }, grads.row)
    assert.equal(1, calls)
  end)

  it("hands the further results of forward to backward, after omitted arguments", function()
    local softplus = lumat.with_gradient(function(a, _)
      local e = a:exp()
      return (e + 1):log(), e
    end, function(grad, output, _, omitted, e)
      assert.is_nil(omitted)
      return times(grad, e / output:exp())
    end)
    gradients.assert_right(function()
      return softplus(softplus(x - 3) * 0.5)
    end, { x })
  end)

  it("nests, and lets backward use lumat.grad", function()
    local reversed = lumat.with_gradient(identity, function(grad)
      return -grad
    end)
    local function block(a)
      return reversed(a ^ 2)
    end
    local recomputed = lumat.with_gradient(block, function(grad, _, a)
      local _, grads = lumat.grad(function()
        return times(block(a), grad):allsum()
      end, { a })
      return grads[1]
    end)
    local grads = gradients_of(function()
      return recomputed(row + 1)
    end)
    suite.assert_matrix({ { -6, -2, 0 } }, grads.row)
  end)

  it("leaves the script's matrices alone, and lets it change and keep grad", function()
    local constant, seen = lumat.ones(2, 3), nil
    local odd = lumat.with_gradient(lumat.add, function(grad)
      seen = grad:fill(9)
      return constant, constant
    end)
    local grads = gradients_of(function()
      local y = x * 1
      return (odd(y, y) + y):rows(1, 2)
    end)
    suite.assert_matrix(3, grads.x)
    suite.assert_matrix(1, constant)
    suite.assert_matrix(9, seen)
  end)

  it("lets backward reuse a buffer", function()
    local buffer = lumat.zeros(2, 3)
    local squared = lumat.with_gradient(function(a)
      return a ^ 2
    end, function(grad, _, a)
      return buffer:mul_elem(grad, 2 * a)
    end)
    gradients.assert_right(function()
      return squared(x) + squared(x * 0.5)
    end, { x })
  end)

  it("takes nil for no gradient, and an int result for a constant", function()
    local stopped = lumat.with_gradient(identity, function() end)
    local position = lumat.with_gradient(lumat.rowargmax, error)
    local grads = gradients_of(function()
      return stopped(x) + x:pick(position(x))
    end)
    suite.assert_matrix({ { 0, 0, 3 }, { 0, 0, 3 } }, grads.x)
  end)

  it("has a scope spare what forward saved in a table", function()
    local exp = lumat.with_gradient(function(a)
      return a:exp(), { derivative = a:exp() }
    end, function(grad, _, _, saved)
      return times(grad, saved.derivative)
    end)
    gradients.assert_right(function()
      return lumat.scope(function()
        return (exp(row))
      end)
    end, { row })
  end)

  it("hands backward a table of options as it was at the call", function()
    local scaled = lumat.with_gradient(function(a, opts)
      return a * opts.factor
    end, function(grad, _, _, opts)
      return grad * opts.factor
    end)
    local grads = gradients_of(function()
      local opts = { factor = 2 }
      local first = scaled(x, opts)
      opts.factor = 5
      return first + scaled(x, opts)
    end)
    suite.assert_matrix(7, grads.x)
  end)

  it("guards what backward will read", function()
    local buffer = lumat.zeros(2, 3)
    local into_buffer = lumat.with_gradient(function(a)
      return buffer:exp(a)
    end, times)
    suite.assert_fails(function()
      gradients_of(function()
        return into_buffer(x) + into_buffer(x * 2)
      end)
    end, "would overwrite")
  end)

  -- stylua: ignore
  local mistakes = {
    { "a captured parameter", function(a) return a + row end, identity, "pass it as one" },
    { "a result that is no matrix", lumat.sum, identity, "first result of forward", "got 21" },
    { "a wrong shape", identity, function(grad) return grad:trans() end, "is 3x2", "is 2x3" },
    { "a float", identity, function(grad) return grad:to { dtype = "float" } end, "2x3 float" },
    { "a number", identity, function() return 1 end, "result 1 of backward must be a float" },
    { "too many gradients", identity, function(grad) return grad, grad end, "2 gradients for 1" },
    { "no backward", identity, false, "backward must be a function" },
  }
  for _, mistake in ipairs(mistakes) do
    it("refuses " .. mistake[1], function()
      suite.assert_fails(function()
        local f = lumat.with_gradient(mistake[2], mistake[3])
        gradients_of(function()
          return f(x)
        end)
      end, "with_gradient_spec.lua:", "lumat.with_gradient: ", unpack(mistake, 4))
    end)
  end
end)
