-- The reference is the same function without lumat.recompute.
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"
local sum_of_parts = require "lumat.grad.sum_of_parts"

local function plainly(f, ...)
  return f(...)
end

suite.on_each_placement("lumat.recompute", function(opts)
  local params, x, w
  before_each(function()
    lumat.seed(3)
    x, w = lumat.randn(20, 6, opts), lumat.randn(6, 6, opts) / 2
    params = { x = x, w = w }
  end)

  -- `compute` gets the function to call its parts with.
  local function assert_same_gradients(compute)
    local function run(call)
      lumat.seed(5)
      local loss, grads = lumat.grad(function()
        return compute(call):sin():allsum()
      end, params)
      return loss, grads, lumat.random_state()
    end
    local loss, grads, random_state = run(plainly)
    local found_loss, found, found_state = run(lumat.recompute)
    assert.equal(loss:item(), found_loss:item())
    assert.same(random_state, found_state)
    for name, gradient in pairs(grads) do
      assert.is_true(gradient:norm() > 0)
      suite.assert_matrix(gradient:totable(), found[name], opts.dtype == "float" and 1e-5 or 1e-13)
    end
  end

  local function layer(a)
    local attended = lumat.attention(a, a, a * w, { heads = 2, dropout = 0.3 })
    return a + nn.Dropout(0.4)(attended):tanh()
  end

  it("gives the same gradients and draws with dropout", function()
    assert_same_gradients(function(call)
      return nn.Dropout(0.2)(call(layer, call(layer, x)))
    end)
  end)

  it("nests, also where the inner result is the outer one", function()
    assert_same_gradients(function(call)
      return call(function(a)
        return call(call, layer, call(layer, a):cos())
      end, x)
    end)
  end)

  it("finds captured values, views of parameters, and results in tables", function()
    local early_view = w:rows(1, 2)
    assert_same_gradients(function(call)
      local captured, stored = x:exp(), nil
      local same, unused, list, view = call(function()
        stored = (captured * w:cols(1, 1)):keep()
        return captured, x:sqrt(), { lumat.linear(captured, early_view) }, w:row(3)
      end)
      return unused and lumat.concat_cols { same + view, list[1], stored, stored } / 9
    end)
  end)

  it("works in scopes, whose constants it may have captured", function()
    assert_same_gradients(function(call)
      return lumat.scope(function()
        local scores = lumat.rand(6, 20, opts)
        return lumat.scope(call, function(a)
          return lumat.scope(layer, a:take_rows(scores:rowargmax()))
        end, x)
      end)
    end)
  end)

  it("runs again in the precision of its first run", function()
    local settings = {}
    assert_same_gradients(function(call)
      return lumat.autocast("bfloat16", call, function(a)
        settings[#settings + 1] = require("lumat.autocast").current() or false
        return layer(a)
      end, x)
    end)
    assert.same({ true, true, true }, settings)
  end)

  it("keeps rows of NaN that where leaves out from the gradients", function()
    local spoiler, is_used = lumat.zeros(20, 1, opts), lumat.ones(20, 1, opts)
    spoiler:set(4, 1, 0 / 0)
    is_used:set(4, 1, 0)
    assert_same_gradients(function(call)
      local y = call(lumat.linear, x + spoiler, w)
      return call(function()
        return lumat.where(is_used, y * 2, 0)
      end)
    end)
  end)

  it("updates running averages once", function()
    local norms =
      { [plainly] = nn.BatchNorm(6):to(opts), [lumat.recompute] = nn.BatchNorm(6):to(opts) }
    assert_same_gradients(function(call)
      return call(norms[call], call(norms[call], x * w):exp())
    end)
    suite.assert_matrix(norms[plainly].running_var:totable(), norms[lumat.recompute].running_var)
    assert.equal(2, norms[lumat.recompute].num_batches_tracked:item())
  end)

  it("holds only the results until the backward pass", function()
    local function held(call)
      collectgarbage()
      local before = lumat.memory(opts.device).in_use
      local _, _, after = lumat.grad(function()
        local y = call(function(a)
          for _ = 1, 30 do
            a = a:sin()
          end
          return a
        end, x)
        return y:allsum(), lumat.memory(opts.device).in_use
      end, params)
      return after - before
    end
    assert.is_true(held(lumat.recompute) * 10 < held(plainly))
  end)

  it("only calls f outside lumat.grad, and once if its result is not used", function()
    local calls = 0
    local function f(a, ...)
      calls = calls + 1
      return a * 2, select("#", ...)
    end
    local y, count = lumat.recompute(f, x, nil, nil)
    suite.assert_matrix((x + x):totable(), y)
    lumat.grad(function()
      lumat.recompute(f, x)
      return x:allsum()
    end, params)
    assert.same({ 2, 2 }, { count, calls })
  end)

  it("refuses what would give a wrong gradient, and then works on", function()
    local function assert_refused(f, message)
      suite.assert_fails(function()
        lumat.grad(function()
          return f():allsum()
        end, params)
      end, message)
    end
    assert_refused(function()
      local factor = 2
      local y = lumat.recompute(function()
        return x * factor
      end)
      factor = 3
      return y
    end, "lumat.recompute: f gave another result when it ran again")
    assert_refused(function()
      local constant = lumat.ones(6, 1, opts)
      return x * constant + lumat.recompute(constant.fill, constant, 2):allsum()
    end, "would overwrite")
    assert_refused(function()
      local y = x:exp()
      return lumat.recompute(y.free, y)
    end, "the gradient needs this matrix")
    assert_refused(function()
      return lumat.recompute(lumat.exp, x):fill(0)
    end, "would overwrite")
    assert_refused(function()
      local _, stats = lumat.recompute(lumat.normalize, x)
      return x:normalize { stats = stats }
    end, "these statistics depend on the parameters")
    assert_same_gradients(function(call)
      return call(layer, x)
    end)
  end)

  it("gives the same gradients around a sum that is taken part by part", function()
    assert_same_gradients(function(call)
      local y = x:tanh()
      local function part(number)
        return call(layer, y:rows(10 * number - 9, 10 * number)):allmean()
      end
      return 3 * (call == plainly and part(1) + part(2) or call(sum_of_parts, 2, part))
    end)
  end)
end)
