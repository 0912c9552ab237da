-- Rules that do a neighbour's work too, against the same function in double without the shortcut.
local lumat = require "lumat"
local suite = require "spec.support.suite"

local TOLERANCE = { float = 2e-5, double = 1e-12 }
local ACTIVATIONS = { "relu", "tanh", "sigmoid", "gelu", "gelu_tanh", "silu" }

local function plain_linear(x, weight, bias)
  return lumat.mul(x, weight, 1, 0, "N", "T") + bias
end

suite.on_each_placement("a shortcut of the backward pass", function(opts)
  local function gradients(f, inputs)
    local _, grads = lumat.grad(function()
      return f(unpack(inputs)):sin():allsum()
    end, inputs)
    return grads
  end

  local function assert_same_gradients(shapes, with_shortcut, without)
    local inputs, exact = {}, {}
    for k, shape in ipairs(shapes) do
      inputs[k] = lumat.randn(shape[1], shape[2], opts) * 0.2
      exact[k] = inputs[k]:to { dtype = "double", device = "cpu" }
    end
    local actual = gradients(with_shortcut, inputs)
    for k, expected in ipairs(gradients(without, exact)) do
      local miss = (actual[k]:to { dtype = "double", device = "cpu" } - expected):norm()
      assert.is_true(miss <= TOLERANCE[opts.dtype] * expected:norm(), "input " .. k)
    end
  end

  before_each(function()
    lumat.seed(3)
  end)

  it("sums a bias's gradient with the weight's, over a batch in any number of parts", function()
    for _, size in ipairs {
      { 1, 1, 1 },
      { 5, 70, 3 },
      { 515, 9, 53 },
      { 4099, 5, 7 },
      { 130, 300, 100 },
    } do
      local rows, inputs, outputs = unpack(size)
      local shapes = { { rows, inputs }, { outputs, inputs }, { 1, outputs } }
      assert_same_gradients(shapes, lumat.linear, plain_linear)
    end
  end)

  it("takes a product's gradient through the activation before it", function()
    local function through(linear, name)
      return function(x, weight, bias)
        return linear(lumat[name](x), weight, bias)
      end
    end
    for k, name in ipairs(ACTIVATIONS) do
      local rows = ({ 3, 70, 150 })[k % 3 + 1]
      local shapes = { { rows, 101 }, { 90, 101 }, { 1, 90 } }
      assert_same_gradients(shapes, through(lumat.linear, name), through(plain_linear, name))
    end
  end)

  it("loses nothing of an activation that has other readers, before or after", function()
    local function shared(linear)
      return function(x, weight, bias)
        local hidden = x:gelu()
        local before = hidden:exp()
        local products = linear(hidden, weight, bias) + linear(hidden, weight * 2, bias)
        return before + products + hidden:cos() + linear(hidden, weight, bias) + x
      end
    end
    assert_same_gradients(
      { { 9, 20 }, { 20, 20 }, { 1, 20 } },
      shared(lumat.linear),
      shared(plain_linear)
    )
  end)

  it("gives attention's three gradients as one, if they are a whole matrix's columns", function()
    local function attend(part, firsts)
      return function(x)
        local q = part(x:cols(firsts[1], firsts[1] + 15))
        local k, v = part(x:cols(firsts[2], firsts[2] + 7)), part(x:cols(firsts[3], firsts[3] + 7))
        return lumat.attention(q, k, v, { heads = 2, kv_heads = 1, causal = true }) + q
      end
    end
    local function as_it_is(view)
      return view
    end
    local function copied(view)
      return view:clone()
    end
    for _, layout in ipairs { { 32, 1, 17, 25 }, { 32, 1, 25, 17 }, { 35, 1, 17, 25 } } do
      local width, firsts = layout[1], { unpack(layout, 2) }
      assert_same_gradients({ { 37, width } }, attend(as_it_is, firsts), attend(copied, firsts))
    end
  end)

  it("gives layer_norm's gain its gradient in the pass for the input", function()
    local function by_hand(x, gain, bias)
      local centred = x - x:rowmean()
      return lumat.mul_elem(centred / ((centred ^ 2):rowmean() + 1e-5):sqrt(), gain) + bias
    end
    for _, shape in ipairs { { 35, 65 }, { 3, 8197 }, { 2, 57861 } } do
      local row = { 1, shape[2] }
      assert_same_gradients({ shape, row, row }, lumat.layer_norm, by_hand)
    end
  end)
end)
