local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local INF = math.huge

suite.on_each_placement("a loss", function(opts)
  local function matrix(rows)
    return lumat.matrix(rows, opts)
  end

  it("takes labels as a list, a row or a column, of any dtype and from the CPU", function()
    local logits = matrix { { 0, math.log(3) }, { math.log(7), 0 }, { 0, 0 } }
    local on_cpu = lumat.matrix({ 2, 2, 1 }, { dtype = "int", device = "cpu" })
    local row = matrix { 2, 2, 1 }
    for _, labels in ipairs { { 2, 2, 1 }, on_cpu, row, row:trans() } do
      suite.assert_matrix(math.log(4 / 3 * 8 * 2) / 3, nn.cross_entropy(logits, labels), 1e-6)
      assert.equal(2 / 3, nn.accuracy(logits, labels))
    end
  end)

  it("takes probabilities", function()
    local logits, wanted = matrix { 0, math.log(3) }, matrix { 0.25, 0.75 }
    local entropy = -0.25 * math.log(0.25) - 0.75 * math.log(0.75)
    suite.assert_matrix(entropy, nn.cross_entropy(logits, wanted), 1e-6)
    assert.equal(1, nn.accuracy(logits, wanted))
  end)

  it("keeps the cross-entropy of large logits", function()
    for _, labels in ipairs { { 1 }, matrix { 1, 0 } } do
      suite.assert_matrix(math.log(2), nn.cross_entropy(matrix { 1e8, 1e8 }, labels), 1e-6)
    end
  end)

  it("charges nothing for an impossible class, unless it is the label", function()
    local logits = matrix { -INF, 0 }
    for _, labels in ipairs { { 2 }, matrix { 0, 1 } } do
      local loss, grads = lumat.grad(function()
        return nn.cross_entropy(logits, labels)
      end, { logits })
      suite.assert_matrix(0, loss)
      suite.assert_matrix(0, grads[1])
    end
    assert.equal(INF, nn.cross_entropy(logits, { 1 }):item())
    assert.equal(INF, nn.cross_entropy(logits, matrix { 1, 0 }):item())
  end)

  it("charges nothing for a certain and right binary guess, and all for a wrong one", function()
    local logits = matrix { -INF, INF }
    for _, case in ipairs { { { 0, 1 }, 0, { 0, 0 } }, { { 1, 0.5 }, INF, { -0.5, 0.25 } } } do
      local loss, grads = lumat.grad(function()
        return nn.bce_with_logits(logits, matrix(case[1]))
      end, { logits })
      assert.equal(case[2], loss:item())
      suite.assert_matrix({ case[3] }, grads[1])
    end
    suite.assert_matrix({ { 0 / 0 } }, nn.bce_with_logits(matrix { 0 / 0 }, matrix { 0 }))
  end)

  it("never counts a row with NaN as accurate", function()
    assert.equal(0.5, nn.accuracy(matrix { { 0 / 0, 0 }, { 1, 0 } }, { 1, 1 }))
  end)

  it("is NaN for logits with NaN, +inf or only -inf", function()
    local logits = matrix { { 1, 0 / 0 }, { 1, INF }, { -INF, -INF } }
    suite.assert_matrix(0 / 0, logits:cross_entropy { 1, 1, 1 })
  end)

  it("gives mse and bce_with_logits, which neither overflows nor cancels", function()
    suite.assert_matrix(6.5, nn.mse(matrix { 1, 2 }, matrix { 3, 5 }))
    suite.assert_matrix(math.log(2), nn.bce_with_logits(matrix { 0 }, matrix { 0.3 }), 1e-6)
    suite.assert_matrix(1000, nn.bce_with_logits(matrix { 1000, -1000 }, matrix { 0, 1 }))
    suite.assert_matrix(1, nn.bce_with_logits(matrix { -50 }, matrix { 0 }) / math.exp(-50), 1e-6)
  end)

  it("refuses labels out of range, and never broadcasts", function()
    local logits = lumat.zeros(2, 3, opts)
    local function refuses(loss, second, message)
      suite.assert_fails(function()
        loss(logits, second)
      end, "losses_spec.lua:", message)
    end
    for _, of_labels in ipairs { nn.cross_entropy, nn.accuracy } do
      refuses(of_labels, matrix { 0, 1 }, "outside 1 to 3 (indices and labels count from 1)")
      refuses(of_labels, { 1, 4 }, "index 4 at position 2")
      refuses(of_labels, { 1 }, "one index for each row of the 2x3 matrix, got 1")
      refuses(of_labels, lumat.zeros(2, 2, opts), "shapes differ: 2x3 and 2x2")
    end
    refuses(nn.mse, lumat.zeros(2, 1, opts), "shapes differ: 2x3 and 2x1")
    refuses(nn.bce_with_logits, lumat.zeros(1, 3, opts), "shapes differ: 2x3 and 1x3")
  end)
end)

gradients.in_double("gradcheck passes", function()
  for _, name in ipairs { "cross_entropy", "mse", "bce_with_logits" } do
    it(name .. ", also at a logit and a target of 0", function()
      local logits, targets = lumat.randn(2, 3):set(1, 1, 0), lumat.rand(2, 3):set(2, 2, 0)
      gradients.assert_right(function()
        return nn[name](logits, targets)
      end, { logits, targets })
    end)
  end
end)
