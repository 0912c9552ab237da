local Grid = require "spec.support.grid"
local lumat = require "lumat"
local nn = require "lumat.nn"
local samplers = require "spec.support.samplers"
local suite = require "spec.support.suite"

-- The published formulas, for one weight with the state s at step t.
local function sgd(o, w, g, s)
  g = g + (o.weight_decay or 0) * w
  s.velocity = (o.momentum or 0) * (s.velocity or 0) + g
  return w - o.lr * (o.nesterov and g + o.momentum * s.velocity or s.velocity)
end

local function adam(o, w, g, s, t, is_decoupled)
  local b1, b2 = unpack(o.betas or { 0.9, 0.999 })
  g = is_decoupled and g or g + (o.weight_decay or 0) * w
  s.m, s.v = b1 * (s.m or 0) + (1 - b1) * g, b2 * (s.v or 0) + (1 - b2) * g * g
  return w - o.lr * s.m / (1 - b1 ^ t) / (math.sqrt(s.v / (1 - b2 ^ t)) + (o.eps or 1e-8))
end

local function adamw(o, w, g, s, t)
  return adam(o, w * (1 - o.lr * (o.weight_decay or 0.01)), g, s, t, true)
end

local variants = {
  { "SGD", sgd, { weight_decay = 0.1 } },
  { "SGD", sgd, { momentum = 0.9 } },
  { "SGD", sgd, { momentum = 0.5, nesterov = true, weight_decay = 0.1 } },
  { "Adam", adam, {} },
  { "Adam", adam, { betas = { 0.5, 0.75 }, eps = 0.1, weight_decay = 0.1 } },
  { "AdamW", adamw, {} },
}

suite.on_each_placement("the optimizer", function(opts)
  -- The weights are a view, whose neighbours must not change, or have no gaps.
  local function check_steps(variant, nrow, ncol, margin)
    local name, formula, settings = unpack(variant)
    math.randomseed(nrow + ncol)
    local expected = samplers.grid(samplers.signed, nrow, ncol)
    local whole = lumat.full(nrow, ncol + margin, 7, opts)
    local weights = whole:cols(1 + margin):copy(expected:to_matrix(opts))
    local optimizer, states = nn[name]({ w = weights }, settings), {}
    for t = 1, 3 do
      local grad = samplers.grid(samplers.signed, nrow, ncol)
      optimizer.lr = 0.1 / t
      local current = setmetatable({ lr = 0.1 / t }, { __index = settings })
      for k, w in ipairs(expected.values) do
        states[k] = states[k] or {}
        expected.values[k] = formula(current, w, grad.values[k], states[k], t)
        expected.scales[k] = 1 + math.abs(w)
      end
      optimizer:step { w = grad:to_matrix(opts) }
    end
    assert.is_nil(expected:difference(Grid.of(weights), opts.dtype == "float" and 2e-6 or 1e-14))
    suite.assert_matrix(7, whole:cols(1, margin))
  end

  for k, variant in ipairs(variants) do
    it(("%s follows its formula, with settings %d"):format(variant[1], k), function()
      check_steps(variant, 5, 37, 1)
      check_steps(variant, 3, 7, 0)
    end)
  end

  -- Without eps, Adam's steps do not depend on the gradients' scale.
  it("Adam takes its steps with gradients whose squares the dtype cannot hold", function()
    local huge = opts.dtype == "float" and 1e30 or 1e200
    for _, case in ipairs { { huge, 1e-8 }, { huge, 0 }, { 1 / huge, 0 } } do
      local size, weights, state, expected = case[1], lumat.zeros(1, 300, opts), {}, 0
      local optimizer = nn.Adam({ weights }, { lr = 0.1, eps = case[2] })
      for t, grad in ipairs { 1, -0.001, 0, 30, 1e-25 } do
        optimizer:step { lumat.ones(1, 300, opts):set(1, 200, size * grad) }
        expected = adam({ lr = 0.1, eps = 0 }, expected, grad, state, t)
        suite.assert_near(expected, weights:get(1, 200), 1e-6)
        suite.assert_near(-0.1 * t, weights:get(1, 199), 1e-6)
      end
    end
  end)

  it("Adam recovers from a huge gradient, also across a file", function()
    local path, settings = os.tmpname(), { lr = 0.1, betas = { 0.01, 0.01 } }
    finally(function()
      os.remove(path)
    end)
    local weights, state, expected = lumat.zeros(1, 1, opts), {}, 0
    local optimizer = nn.Adam({ weights }, settings)
    for t = 1, 35 do
      local grad = t == 2 and -1e30 or 1
      optimizer:step { lumat.full(1, 1, grad, opts) }
      expected = adam(settings, expected, grad, state, t)
      if t == 3 then
        optimizer:save(path)
        optimizer = nn.Adam({ weights }):load(path)
      end
    end
    suite.assert_near(expected, weights:item(), 1e-5)
  end)

  it("Adam updates a matrix that takes several threads #large", function()
    check_steps(variants[4], 130, 259, 0)
  end)

  it("changes nothing if any gradient or setting is wrong", function()
    local params = { a = lumat.ones(1, 2, opts), b = lumat.ones(2, 2, opts) }
    local optimizer, right = nn.Adam(params), lumat.ones(1, 2, opts)
    local function refuses(grads, message)
      suite.assert_fails(function()
        optimizer:step(grads)
      end, "Adam:step: ", message)
      suite.assert_matrix(1, params.a)
      assert.equal(0, optimizer.steps)
    end
    refuses({ a = right }, 'the gradient of "b" must be a matrix, got nil')
    refuses({ a = right, b = right }, "but its gradient is 1x2")
    optimizer.lr = 0 / 0
    refuses(params, "lr must be a number from 0, got nan")
  end)

  it("refuses bad parameters, bad options and a step inside lumat.grad", function()
    local w = lumat.ones(1, 1, opts)
    -- stylua: ignore
    for message, mistake in pairs {
      ["params is empty"] = function() nn.SGD {} end,
      ["1 and 2 are one matrix"] = function() nn.SGD { w, w } end,
      ['unknown option "rate"'] = function() nn.SGD({ w }, { rate = 1 }) end,
      ["betas must be a list of two"] = function() nn.AdamW({ w }, { betas = { 0.9, 1 } }) end,
      ["after lumat.grad has returned"] = function()
        lumat.grad(function() nn.SGD({ w }):step { w } end, { w })
      end,
    } do
      suite.assert_fails(mistake, message)
    end
  end)
end)

suite.on_each_device("training", function(device)
  -- The stand-in takes milliseconds for a step.
  local steps = device == "cpu" and 10000 or 200

  it(("keeps memory flat over %d steps"):format(steps), function()
    local model = nn.Sequential { nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2) }
      :to { device = device }
    local params, x = model:parameters(), lumat.ones(3, 4, { device = device })
    local optimizer = nn.Adam(params)
    local function use_after(count)
      for _ = 1, count do
        optimizer:step(select(
          2,
          lumat.grad(function()
            return nn.cross_entropy(model(x), { 1, 2, 1 })
          end, params)
        ))
      end
      jit.flush() -- traces count as Lua memory
      collectgarbage()
      collectgarbage()
      return lumat.memory(device).in_use, collectgarbage("count")
    end
    local native, kilobytes = use_after(steps / 10)
    local native_later, kilobytes_later = use_after(steps)
    assert.is_true(native_later <= native)
    assert.is_true(kilobytes_later < kilobytes + 256)
  end)
end)

suite.on_each_placement("an optimizer's parameters", function(opts)
  it("may not have an element in common", function()
    local w = lumat.ones(3, 4, opts)
    for _, pair in ipairs {
      { w, w:rows(1, 3) },
      { w, w:detach() },
      { w:row(2), w:col(3) },
      { w:cols(1, 2), w:reshape(1, 12):cols(10, 11) },
    } do
      for _, name in ipairs { "SGD", "Adam", "AdamW" } do
        suite.assert_fails(function()
          nn[name] { a = pair[1], b = pair[2] }
        end, '"a" and "b" are one matrix, which would take two steps')
      end
    end
  end)

  it("may be views of one matrix that do not overlap", function()
    local w = lumat.ones(2, 40, opts)
    local params, grads = {}, {}
    for j = 1, 40 do
      params[j], grads[j] = w:col(j), lumat.full(2, 1, j, opts)
    end
    nn.SGD(params, { lr = 1 }):step(grads)
    assert.same((1 - lumat.arange(1, 40, opts)):totable(), w:row(2):totable())
    params.corner = w:row(2):cols(33, 33)
    suite.assert_fails(function()
      nn.SGD(params)
    end, '33 and "corner" are one matrix')
  end)
end)
