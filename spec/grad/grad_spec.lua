local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local exp = lumat.exp -- taken before any recording

gradients.in_double("lumat.grad", function()
  local w, c
  before_each(function()
    w, c = lumat.matrix { { 1, 2, 3 }, { 4, 5, 6 } }, lumat.matrix { { 1, 0, 2 }, { 0, 3, 1 } }
  end)

  local function gradient(f)
    return select(2, lumat.grad(f, { w = w })).w
  end

  it("returns the loss, the gradients by key, and the other results", function()
    local unused = lumat.ones(2, 1)
    local results = {
      lumat.grad(function()
        return (w ^ 2):allsum(), "text", nil, 7
      end, { w = w, [5] = unused, none = lumat.zeros(0, 2) }),
    }
    assert.equal(91, results[1]:item())
    suite.assert_matrix({ { 2, 4, 6 }, { 8, 10, 12 } }, results[2].w)
    suite.assert_matrix({ { 0 }, { 0 } }, results[2][5])
    assert.are.same({ 0, 2 }, { results[2].none:shape() })
    assert.are.same({ "text", nil, 7 }, { unpack(results, 3, 5) })
  end)

  it("records functions that were cached, and calls in coroutines", function()
    suite.assert_matrix(
      1,
      gradient(coroutine.wrap(function()
        return exp(w - w:detach()):allsum()
      end))
    )
  end)

  it("counts a view of a parameter whenever it was made", function()
    local before, flat = w:cols(2, 3), w:reshape(1, 6)
    local result = gradient(function()
      return before:allsum() + 10 * flat:cols(3, 4):allsum() + 100 * w:row(2):col(3) + w:allsum()
    end)
    suite.assert_matrix({ { 1, 2, 12 }, { 11, 2, 102 } }, result)
  end)

  it("follows parameters that are views, through the whole and through each other", function()
    local params = { left = w:cols(1, 2), top = w:row(1) }
    gradients.assert_right(function()
      return (w ^ 2):rows(1, 2) + lumat.mul_elem(params.top, params.left:rowsum():row(2))
    end, params)
  end)

  it("takes a neighbouring column of a parameter for a constant", function()
    local _, grads = lumat.grad(function()
      w:col(3):fill(2)
      return w:col(1):allsum() * w:col(3):sum()
    end, { w:col(1) })
    suite.assert_matrix(4, grads[1])
  end)

  it("gives gradients that share no memory", function()
    local _, grads = lumat.grad(function()
      return (w + c):exp():log():allsum()
    end, { a = w, b = c, again = w })
    grads.a:fill(7)
    suite.assert_matrix(1, grads.b, 1e-15)
    suite.assert_matrix(1, grads.again, 1e-15)
  end)

  it("stops at detach, at its views, and at get, item and totable", function()
    local frozen = w:detach()
    local result = gradient(function()
      local constants = frozen:row(1):allsum() + (w * 2):detach():row(2):allsum()
      return w:allsum() * (w:get(1, 2) + w[1][3] + w:allmean():item() + w:totable()[2][1])
        + constants
    end)
    suite.assert_matrix(2 + 3 + 3.5 + 4, result)
  end)

  it("differentiates by a detached matrix and not by its origin", function()
    local copy = w:detach()
    local _, grads = lumat.grad(function()
      return copy:row(1):allsum() + 5 * w:allsum()
    end, { copy })
    suite.assert_matrix({ { 1, 1, 1 }, { 0, 0, 0 } }, grads[1])
  end)

  it("detaches its results", function()
    local loss, _, view = lumat.grad(function()
      return w:row(1):col(1), w:row(2)
    end, { w })
    suite.assert_matrix(
      0,
      gradient(function()
        return loss + view:allsum()
      end)
    )
  end)

  it("keeps a list of indices as it was at the call", function()
    local idx = { 1 }
    local result = gradient(function()
      local first = w:take_rows(idx)
      idx[1] = 2
      return (first + 2 * w:take_rows(idx)):allsum()
    end)
    suite.assert_matrix({ { 1, 1, 1 }, { 2, 2, 2 } }, result)
  end)

  it("computes no gradient that nobody asked for", function()
    local products = spy.on(lumat, "mul")
    finally(function()
      products:revert()
    end)
    local result = gradient(function()
      return (c:trans() * w):allsum()
    end)
    suite.assert_matrix({ { 3, 3, 3 }, { 4, 4, 4 } }, result)
    assert.spy(products).was.called(1)
  end)

  it("takes a result for a constant if only its condition or indices are not", function()
    gradient(function()
      assert.equal(7, lumat.where(w, c, 0):sum())
      assert.equal(3, c:take_rows(w:row(1):col(1)):sum())
      return w:allsum()
    end)
  end)

  it("tells the filled rows and columns of a buffer from the others", function()
    for _, line in ipairs { "row", "col" } do
      local buffer, scale = lumat.zeros(40, 40), w:row(1):col(1)
      local result = gradient(function()
        local total = 0
        for k = 1, 39 do
          total = total + lumat.mul_elem(buffer[line](buffer, k):fill(k), scale):allsum()
        end
        assert.is_true(pcall(buffer.fill, buffer:row(40):col(40), 1))
        assert.is_false(pcall(buffer.fill, buffer:row(39):col(39), 1))
        return total
      end)
      suite.assert_matrix({ { 40 * 39 * 20, 0, 0 }, { 0, 0, 0 } }, result)
    end
  end)

  it("frees the intermediate results of the backward pass", function()
    local x = lumat.randn(128, 128)
    local function in_use_after(action)
      collectgarbage()
      collectgarbage("stop")
      local before = lumat.memory().in_use
      action()
      local added = lumat.memory().in_use - before
      collectgarbage("restart")
      return added / (128 * 128 * 8)
    end
    local function loss()
      return x:abs():allsum() -- whose rule takes four operations
    end
    local results = in_use_after(function()
      lumat.grad(loss, { x })
    end)
    assert.near(2, results, 0.1) -- that of abs, and the gradient
  end)

  it("allows writes that the gradient does not need", function()
    local log = lumat.zeros(2, 3)
    local result = gradient(function()
      local y = w + c
      c:fill(0)
      log:copy(y:detach())
      return y:allsum()
    end)
    suite.assert_matrix(1, result)
    suite.assert_matrix({ { 2, 2, 5 }, { 4, 8, 7 } }, log)
  end)

  -- stylua: ignore
  local mistakes = {
    { "fill of a needed constant", "would overwrite", function() c:fill(0) end },
    { "set through a view", "would overwrite", function() c:col(2):set(1, 1, 9) end },
    { "m[i][j] = v on a parameter", "would overwrite", function() w[1][1] = 9 end },
    { "a write through a detached handle", "would overwrite", function() w:detach():copy(c) end },
    { "an out form on a result", "would overwrite", function(y) y:exp(c) end },
    { "free of a needed matrix", "free it after", function() c:free() end },
    { "an out form of a result", "m:detach()", function(y) c:create():exp(y) end },
    { "copy of a parameter's view", "m:detach()", function() lumat.zeros(1, 3):copy(w:row(1)) end },
    { "sum", "allsum", function(y) return y:sum() end },
    { "norm of a parameter", "allsum", function() return w:norm() end },
    { "colstats", "colmean", function(y) return y:colstats() end },
    { "stats:update", "colmean", function(y) return c:colstats():update(y) end },
    { "reuse of measured statistics", "colmean", function(y)
      return c:normalize { stats = select(2, y:normalize()) }
    end },
    { "a grad inside", "before or after", function() lumat.grad(function() end, {}) end },
    { "a bad shape", "do not broadcast", function(y) return y + lumat.ones(3, 3) end },
    { "a yield", "yield", coroutine.yield },
  }
  for _, mistake in ipairs(mistakes) do
    local title, remedy, action = unpack(mistake)
    it(("refuses %s, changes nothing, and stays usable"):format(title), function()
      suite.assert_fails(
        coroutine.wrap(function()
          gradient(function()
            local y = lumat.mul_elem(w, c)
            action(y)
            return y:allsum()
          end)
        end),
        remedy
      )
      suite.assert_matrix({ { 1, 2, 3 }, { 4, 5, 6 } }, w)
      assert.equal(7, c:sum())
      suite.assert_matrix(
        c:totable(),
        gradient(function()
          return lumat.mul_elem(w, c):allsum()
        end)
      )
    end)
  end

  it("goes on recording after an error that f catches", function()
    suite.assert_matrix(
      2,
      gradient(function()
        assert.is_false(pcall(w.sum, w))
        assert.is_false(pcall(lumat.mul, w, w))
        return (2 * w):allsum()
      end)
    )
  end)

  it("names the script's line and the fault in bad arguments", function()
    local function refuses(f, params, ...)
      suite.assert_fails(function()
        lumat.grad(f, params)
      end, "grad_spec.lua:", "lumat.grad: ", ...)
    end
    local function whole()
      return w
    end
    refuses(nil, {}, "f must be a function, got nil")
    refuses(whole, w, "params must be a table, got a 2x3 matrix")
    refuses(whole, { k = w:to { dtype = "int" } }, 'params["k"] must be a float or double matrix')
    refuses(whole, { w }, "the first result of f must be a 1x1", "got a 2x3 matrix")
  end)
end)
