-- What does not reach the loss has the gradient 0, and spoils no other.
local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local NAN, INF = 0 / 0, math.huge

local function gradient_of(compute, x)
  local _, grads = lumat.grad(function()
    return compute(x):allsum()
  end, { x })
  return grads[1]
end

suite.on_each_placement("a branch that where does not take", function(opts)
  it("has no gradient, whatever its derivative", function()
    local x = lumat.matrix({ -1, 0, 4 }, opts)
    for name, at_4 in pairs { sqrt = 0.25, log = 0.25 } do
      local gradient = gradient_of(function()
        return lumat.where(lumat.gt(x, 0), x[name](x), 0)
      end, x)
      suite.assert_matrix({ { 0, 0, at_4 } }, gradient)
    end
  end)

  it("has none through any elementwise operation of NaN, infinities or 0", function()
    local x, never = lumat.matrix({ NAN, INF, -INF, 0, -1 }, opts), lumat.zeros(1, 5, opts)
    local internal = require("lumat.native").internal
    for _, name in ipairs(internal.operations) do
      local declaration, arguments = internal.declaration(name), {}
      for k, argument in ipairs(declaration.arguments) do
        arguments[k] = ({ p = -0.5, lo = 0, hi = 1, alpha = 2, beta = 3 })[argument.name] or x
      end
      if declaration.kind == "elementwise" then
        local gradient = gradient_of(function()
          return lumat.where(never, lumat[name](unpack(arguments)), 0)
        end, x)
        assert.same({ { 0, 0, 0, 0, 0 } }, gradient:totable(), name)
      end
    end
  end)

  it("may be a missing target", function()
    local target = lumat.matrix({ 1, NAN }, opts)
    local gradient = gradient_of(function(x)
      return lumat.where(lumat.eq(target, target), (x - target) ^ 2, 0)
    end, lumat.matrix({ 3, 3 }, opts))
    suite.assert_matrix({ { 4, 0 } }, gradient)
  end)

  it("is like an input that maximum cuts off", function()
    local gradient = gradient_of(function(x)
      return lumat.maximum(x, 0):sqrt()
    end, lumat.matrix({ -1, 4 }, opts))
    suite.assert_matrix({ { 0, 0.25 } }, gradient)
  end)

  it("leaves NaN in the gradient of one that it takes", function()
    local gradient = gradient_of(function(x)
      return lumat.where(lumat.lt(x, 0), x:sqrt(), 0)
    end, lumat.matrix({ -1, 4 }, opts))
    suite.assert_matrix({ { NAN, 0 } }, gradient)
  end)
end)

gradients.in_double("an unused value", function()
  it("has no gradient in a kernel", function()
    local root = lumat.kernel(function(x)
      return lumat.fn.where(lumat.fn.gt(x, 0), lumat.fn.sqrt(x), 0)
    end)
    suite.assert_matrix({ { 0, 0, 0.25 } }, gradient_of(root, lumat.matrix { -1, 0, 4 }))
  end)

  it("has none as an ignored row of logits", function()
    local logits = lumat.matrix { { NAN, 1 }, { 0, math.log(3) }, { -INF, -INF } }
    for opts, first in pairs {
      [{ ignore = 2 }] = -0.75,
      [{ ignore = 2, weight = { 2, 1 } }] = -0.75,
      [{ ignore = 2, label_smoothing = 0.5 }] = -0.5,
      [{ weight = { 1, 0 } }] = -0.75,
    } do
      local gradient = gradient_of(function()
        return nn.cross_entropy(logits, { 2, 1, 2 }, opts)
      end, logits)
      suite.assert_matrix({ { 0, 0 }, { first, -first }, { 0, 0 } }, gradient, 1e-15)
    end
  end)

  describe("as a row of a network's input", function()
    local model, params

    before_each(function()
      local square = lumat.randn(4, 4)
      local Mixed = nn.class("Mixed")
      function Mixed.forward(_, x)
        local y = lumat.mul(x:softmax() * square, square, 1, 0, "N", "T") + x:logsoftmax()
        return y / (1 + x:rownorm() + x:rowstd() + x:rowvar() + x:logsumexp() ^ 2)
      end
      model = nn.Sequential {
        nn.Conv2d(1, 1, { 1, 2 }),
        nn.Flatten(),
        nn.LayerNorm(4),
        nn.Linear(4, 4),
        nn.BatchNorm(4):eval(),
        nn.GELU(),
        nn.RMSNorm(4),
        Mixed(),
      }
      params = model:parameters()
      params.square = square
    end)

    local function gradients_for(x, labels)
      return select(
        2,
        lumat.grad(function()
          return nn.cross_entropy((model(x, { 1, 5 })), labels, { ignore = 0 })
        end, params)
      )
    end

    it("leaves the gradients of the batch without it", function()
      local x = lumat.randn(4, 5)
      local expected = gradients_for(x:take_rows { 1, 3 }, { 2, 4 })
      x:set(2, 3, NAN):set(4, 1, INF)
      for key, gradient in pairs(gradients_for(x, { 2, 0, 4, 0 })) do
        suite.assert_matrix(expected[key]:totable(), gradient, 1e-13)
      end
    end)

    it("does not hide a NaN in a row that counts", function()
      local x = lumat.randn(2, 5):set(1, 1, NAN):set(2, 1, NAN)
      suite.assert_matrix(NAN, gradients_for(x, { 0, 1 })["3.weight"])
    end)
  end)
end)
