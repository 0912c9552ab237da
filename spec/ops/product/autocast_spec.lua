-- Products under lumat.autocast, beside double products of the same rounded factors.
local internal = require("lumat.native").internal
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local DOUBLES = { dtype = "double", device = "cpu" }

local function in_bfloat16(f, ...)
  return lumat.autocast("bfloat16", f, ...)
end

local function distance(expected, actual)
  expected = expected:to(DOUBLES)
  return (actual:to(DOUBLES) - expected):norm() / expected:norm()
end

local function assert_within(allowed, expected, actual, name)
  local found = distance(expected, actual)
  assert(found <= allowed, ("%s is off by %g in norm"):format(name or "the result", found))
end

local function rounded(m)
  return m:to({ dtype = "bfloat16" }):to(DOUBLES)
end

local function unrounded(m)
  return m:to(DOUBLES)
end

-- The result of f, and the gradients of its inputs when `grad` is that of the result.
local function with_gradients(f, inputs, grad)
  local _, results, y = lumat.grad(function()
    local y = f(unpack(inputs))
    return lumat.mul_elem(y, grad):allsum(), y
  end, inputs)
  results.result = y
  return results
end

local function each_of(matrices, convert)
  local converted = {}
  for k, matrix in ipairs(matrices) do
    converted[k] = convert(matrix)
  end
  return converted
end

suite.on_each_device("autocast", function(device)
  local floats = { dtype = "float", device = device }
  local rounds = internal.bfloat16_units(device) ~= nil
  local as_factor = rounds and rounded or unrounded
  -- The CPU keeps its own float kernels for convolution, attention and a recurrence's steps.
  local rounds_in_layers = rounds and device ~= "cpu"

  local function random(nrow, ncol)
    return lumat.randn(nrow, ncol, floats)
  end

  -- For an f that is a product of its inputs, and so are its gradients.
  local function assert_product(f, inputs, convert)
    local grad = random(f(unpack(inputs)):shape())
    local expected = with_gradients(f, each_of(inputs, convert), convert(grad))
    for name, actual in pairs(in_bfloat16(with_gradients, f, inputs, grad)) do
      assert.equal("float", actual:dtype())
      assert_within(1e-5, expected[name], actual, name)
    end
  end

  local function assert_near_float(f, inputs, changes)
    local grad = random(f(unpack(inputs)):shape())
    local expected = with_gradients(f, inputs, grad)
    local results = in_bfloat16(with_gradients, f, inputs, grad)
    for name, actual in pairs(results) do
      assert_within(rounds and 2e-2 or 0, expected[name], actual, name)
    end
    assert.equal(changes, distance(expected.result, results.result) > 1e-4)
  end

  before_each(function()
    lumat.seed(1)
  end)

  for _, sizes in ipairs { { 3, 5, 2 }, { 33, 64, 32 }, { 131, 133, 129 }, { 70, 1100, 20 } } do
    local m, k, n = unpack(sizes)
    for _, flags in ipairs { "NN", "NT", "TN", "TT" } do
      it(("multiplies %dx%dx%d as %s, with gradients"):format(m, k, n, flags), function()
        local ta, tb = flags:match("(.)(.)")
        local a = ta == "T" and random(k, m) or random(m, k)
        local b = tb == "T" and random(n, k) or random(k, n)
        assert_product(function(x, y)
          return lumat.mul(x, y, 0.5, 0, ta, tb)
        end, { a, b }, as_factor)
      end)
    end
  end

  it("adds to a view of out, from views, and leaves its neighbours", function()
    local a, b = random(40, 23):cols(2, 22), random(21, 140):cols(4, 134)
    local parent = random(40, 135)
    local expected = unrounded(parent):clone()
    expected:cols(2, 132):mul(as_factor(a), as_factor(b), 2, 3)
    in_bfloat16(parent.mul, parent:cols(2, 132), a, b, 2, 3)
    assert_within(1e-5, expected, parent)
    assert_within(1e-5, as_factor(a) * as_factor(b), in_bfloat16(getmetatable(a).__mul, a, b))
  end)

  for _, dtype in ipairs { "float", "bfloat16", "half" } do
    it("has linear with a bias and weights in " .. dtype, function()
      local x, weight, bias = random(50, 45), random(131, 45):to { dtype = dtype }, random(1, 131)
      local expected = lumat.linear(as_factor(x), as_factor(weight), unrounded(bias))
      assert_within(1e-5, expected, in_bfloat16(lumat.linear, x, weight, bias))
    end)
  end

  it("has the gradients of linear", function()
    assert_product(lumat.linear, { random(9, 40), random(131, 40) }, as_factor)
  end)

  it("takes quantized weights", function()
    local x, weight = random(50, 45), lumat.quantize(random(131, 45))
    local expected = lumat.linear(unrounded(x), unrounded(weight:dequantize()))
    assert_within(1e-2, expected, in_bfloat16(lumat.linear, x, weight))
  end)

  it("leaves few rows outside lumat.grad, and doubles, as they are", function()
    local x, weight = random(16, 45), random(31, 45)
    assert_within(0, lumat.linear(x, weight), in_bfloat16(lumat.linear, x, weight))
    local doubles = random(40, 40):to { dtype = "double" }
    assert_within(0, doubles * doubles, in_bfloat16(lumat.mul, doubles, doubles))
  end)

  it("keeps infinity and NaN in their rows", function()
    local a = lumat.ones(20, 40, floats)
    a:set(2, 40, math.huge):set(3, 1, 0 / 0)
    local sums = in_bfloat16(lumat.mul, a, lumat.ones(40, 1, floats)):rows(1, 4)
    suite.assert_matrix({ { 40 }, { math.huge }, { 0 / 0 }, { 40 } }, sums)
  end)

  for _, groups in ipairs { 1, 2 } do
    it(("convolves in %d groups, with gradients"):format(groups), function()
      assert_product(
        function(x, weight)
          return (lumat.conv2d(x, weight, nil, { size = { 6, 5 }, kernel = 3, groups = groups }))
        end,
        { random(3, 6 * 5 * 6), random(10, 54 / groups) },
        rounds_in_layers and rounded or unrounded
      )
    end)
  end

  for _, cell in ipairs { "LSTM", "GRU" } do
    it("runs the steps of an " .. cell .. " near float's", function()
      local gates = cell == "LSTM" and 4 or 3
      assert_near_float(function(weight, projected)
        return (internal.recur(cell, { 4, 0, 6, 1 }, false, weight, nil, projected))
      end, { random(gates * 13, 13) * 0.3, random(11, gates * 13) }, rounds_in_layers)
    end)
  end

  -- stylua: ignore
  for name, case in pairs {
    ["heads of 16"] = { 16, 16, 70, 70, { heads = 2 } },
    ["heads of 64, causal"] = { 64, 64, 130, 130, { causal = true } },
    ["heads of 128, after a cache"] = { 128, 128, 20, 93, { causal = true } },
    ["heads of 80 and 32, with more queries than keys"] = { 80, 32, 75, 9, { causal = true } },
    ["shared keys and mixed lengths"] =
      { 32, 48, 71, 71, { heads = 4, kv_heads = 2, causal = true, lengths = { 5, 0, 65, 1 } } },
    ["a window"] = { 16, 16, 150, 170, { window = 21 } },
    ["a causal window and dropout"] =
      { 32, 32, 90, 90, { causal = true, window = 70, dropout = 0.2 } },
    ["heads of 24, which stay in float"] = { 24, 24, 9, 9, {} },
  } do
    it("attends with " .. name, function()
      local size, value_size, queries, keys, opts = unpack(case)
      local heads = opts.heads or 1
      local kv_heads = opts.kv_heads or heads
      local q = random(queries, heads * size + 1):cols(2, heads * size + 1)
      assert_near_float(function(...)
        local inputs = { ... }
        lumat.seed(2)
        return lumat.attention(inputs[1], inputs[2], inputs[3], opts)
      end, { q, random(keys, kv_heads * size), random(keys, kv_heads * value_size) },
        rounds_in_layers and size % 16 == 0)
    end)
  end

  it("keeps NaN from the queries that cannot see it", function()
    local q, k, v = random(40, 16), random(40, 16), random(40, 16)
    local function attend(x)
      return lumat.attention(x, k, v, { causal = true })
    end
    local expected = with_gradients(attend, { q }, lumat.ones(40, 16, floats))
    k:set(23, 3, 0 / 0)
    v:set(22, 9, math.huge)
    for name, actual in pairs(in_bfloat16(with_gradients, attend, { q }, q:create():fill(1))) do
      assert_within(2e-2, expected[name]:rows(1, 21), actual:rows(1, 21), name)
      assert.is_false(actual:row(22):abssum() < math.huge)
    end
  end)

  describe("as a setting", function()
    local fine = 1 + 2 ^ -12
    local coarse = rounds and 1 or fine

    -- What a product makes of `fine`.
    local function probe()
      return (lumat.full(20, 1, fine, floats) * lumat.ones(1, 1, floats)):get(1, 1)
    end

    it("passes arguments and results, and nests", function()
      assert.same({ 1, nil, 3 }, { in_bfloat16(unpack, { 1, nil, 3 }, 1, 3) })
      local seen = in_bfloat16(function()
        return { probe(), lumat.autocast("float", probe), probe() }
      end)
      assert.same({ coarse, fine, coarse, fine }, { seen[1], seen[2], seen[3], probe() })
    end)

    it("ends with an error, which it passes on", function()
      local problem = {}
      assert.equal(problem, select(2, pcall(in_bfloat16, error, problem)))
      assert.equal(fine, probe())
    end)

    it("belongs to the coroutine", function()
      local resume = coroutine.wrap(function()
        return in_bfloat16(function()
          coroutine.yield(probe())
          return probe()
        end)
      end)
      assert.same({ coarse, fine, coarse }, { resume(), probe(), resume() })
      assert.equal(fine, in_bfloat16(coroutine.wrap(probe)))
    end)

    it("gives a gradient the precision of its forward pass", function()
      local weight, factor = lumat.ones(1, 1, floats), lumat.full(1, 1, fine, floats)
      local custom = lumat.with_gradient(lumat.abs, function()
        return lumat.full(1, 1, probe(), floats)
      end)
      for _, f in ipairs {
        custom,
        function(w)
          return lumat.scope(lumat.mul, w, factor)
        end,
      } do
        local function gradient(inner)
          local _, grads = lumat.grad(function()
            return lumat.autocast(inner, f, weight)
          end, { weight })
          return grads[1]:item()
        end
        assert.equal(coarse, gradient("bfloat16"))
        assert.equal(fine, in_bfloat16(gradient, "float"))
      end
    end)

    it("frees the rounded factors with the backward pass", function()
      local layer, x = nn.Linear(40, 40):to(floats), random(40, 40)
      collectgarbage()
      local before = lumat.memory(device).in_use
      lumat.scope(function()
        in_bfloat16(lumat.grad, function()
          return layer(x * x):allsum()
        end, layer:parameters())
      end)
      assert.equal(before, lumat.memory(device).in_use)
    end)

    it("is in lumat.info", function()
      local line = device .. " autocast: +" .. (rounds and "bfloat16, with %a" or "float")
      assert.matches(line, lumat.info())
    end)

    it("refuses other precisions", function()
      suite.assert_fails(function()
        lumat.autocast("half", print)
      end, 'the precision must be "bfloat16" or "float", got "half"')
    end)
  end)
end)

suite.on_cpu("LUMAT_EXTENSIONS", function()
  it("can turn bfloat16 off, and names a mistake", function()
    local source = '-e \'print(require("lumat").info()) require("lumat").ones(1, 1)\''
    assert.matches("cpu autocast: +float", (suite.luajit(source, { LUMAT_EXTENSIONS = "none" })))
    suite.assert_contains((suite.luajit(source, { LUMAT_EXTENSIONS = "MMX" })), '"MMX"', "AMX, ")
  end)
end)
