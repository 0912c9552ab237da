-- Options of the loss, groups, schedules, accumulating and resuming. transformer_spec.lua compares
-- their results with PyTorch's.
local Folder = require "spec.support.folder"
local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local function assert_each_fails(mistakes)
  for message, mistake in pairs(mistakes) do
    suite.assert_fails(mistake, "training_spec.lua:", message)
  end
end

suite.on_each_placement("cross_entropy", function(opts)
  local function loss_and_gradient(logits, ...)
    local arguments, x = { ... }, lumat.matrix(logits, opts)
    local loss, grads = lumat.grad(function()
      return nn.cross_entropy(x, unpack(arguments))
    end, { x })
    return loss, grads[1]
  end
  local THIRDS = { { 0, math.log(2) }, { 0, math.log(2) }, { 5, -math.huge } }

  it("leaves out ignored rows, whatever form the labels have", function()
    local row = lumat.matrix({ 1, 2, -100 }, { dtype = "int", device = "cpu" })
    for _, labels in ipairs { { 1, 2, -100 }, row, row:trans():to(opts) } do
      local loss, gradient = loss_and_gradient(THIRDS, labels, { ignore = -100 })
      suite.assert_matrix(math.log(4.5) / 2, loss, 1e-6)
      suite.assert_matrix({ { -1 / 3, 1 / 3 }, { 1 / 6, -1 / 6 }, { 0, 0 } }, gradient, 1e-6)
    end
  end)

  it("is a mean by the classes' weights, in which a weight of 0 costs nothing", function()
    local loss = loss_and_gradient({ THIRDS[1], THIRDS[2] }, { 1, 2 }, { weight = { 1, 3 } })
    suite.assert_matrix((math.log(3) + 3 * math.log(1.5)) / 4, loss, 1e-6)
    loss = loss_and_gradient(THIRDS, { 1, 2, 2 }, { weight = { 1, 0 } })
    suite.assert_matrix(math.log(3), loss, 1e-6)
  end)

  it("smooths a label as it would the same probabilities", function()
    local expected = 0.9 * math.log(3) + 0.1 * math.log(1.5)
    for _, labels in ipairs { { 1 }, lumat.matrix({ 1, 0 }, opts) } do
      local loss = loss_and_gradient(THIRDS[1], labels, { label_smoothing = 0.2 })
      suite.assert_matrix(expected, loss, 1e-6)
    end
  end)

  it("is 0 with a gradient of 0 if every row is ignored", function()
    local loss, gradient = loss_and_gradient(THIRDS, { 2, 2, 2 }, { ignore = 2 })
    suite.assert_matrix(0, loss)
    suite.assert_matrix(0, gradient)
  end)

  it("refuses bad options", function()
    local x = lumat.zeros(2, 3, opts)
    -- stylua: ignore
    assert_each_fails {
      ["index 4 at position 2"] = function() nn.cross_entropy(x, { 0, 4 }, { ignore = 0 }) end,
      ["each of the 2 rows, got 1x1"] = function() nn.cross_entropy(x, { 0 }, { ignore = 0 }) end,
      ["each of the 3 classes"] = function() nn.cross_entropy(x, x, { weight = { 1, 2 } }) end,
      ["weight 2 must be a number from 0"] = function()
        nn.cross_entropy(x, x, { weight = { 1, -2, 1 } })
      end,
      ["not probabilities"] = function() nn.cross_entropy(x, x, { ignore = 0 }) end,
      ["from 0 to 1, got 2"] = function() nn.cross_entropy(x, x, { label_smoothing = 2 }) end,
    }
  end)
end)

suite.on_cpu("nn.schedule", function()
  it("warms up, and then falls along a cosine or in steps", function()
    for opts, expected in pairs {
      [{}] = { 1, 1 },
      [{ warmup = 4 }] = { 0.25, 0.5, 0.75, 1, 1, 1 },
      [{ warmup = 2, cosine = 5, floor = 0.2 }] = { 0.5, 1, 1, 0.8, 0.4, 0.2, 0.2 },
      [{ steps = 2, gamma = 0.5 }] = { 1, 1, 0.5, 0.5, 0.25 },
      [{ steps = { 3, 1 } }] = { 1, 0.1, 0.1, 0.01, 0.01 },
    } do
      for step, factor in ipairs(expected) do
        suite.assert_near(factor, nn.schedule(opts)(step), 1e-15)
      end
    end
    -- stylua: ignore
    assert_each_fails {
      ["at step 5, within the warm-up"] = function() nn.schedule { warmup = 5, cosine = 5 } end,
      ["floor has no effect without cosine"] = function() nn.schedule { floor = 0.1 } end,
      ["or a list of such"] = function() nn.schedule { steps = { 0.5 } } end,
      ["the step must be a whole number from 1, got 0"] = function() nn.schedule()(0) end,
    }
  end)
end)

gradients.in_double("in training,", function()
  local folder = Folder.new()

  local function ones()
    return { a = lumat.ones(1, 1), b = lumat.ones(1, 1), c = lumat.ones(1, 1) }
  end

  local function values(params)
    return { params.a:item(), params.b:item(), params.c:item() }
  end

  it(
    "a parameter has the settings of the first group that selects it, times the schedule",
    function()
      local params = ones()
      local optimizer = nn.SGD(params, {
        lr = 1,
        groups = {
          { params = { params.a }, lr = 4 },
          {
            params = function(key)
              return key ~= "c"
            end,
            momentum = 1,
          },
        },
        schedule = nn.schedule { warmup = 2 },
      })
      assert.same(
        { { keys = { "a" }, lr = 4 }, { keys = { "b" }, momentum = 1 } },
        optimizer.param_groups
      )
      optimizer:step(ones())
      assert.same({ -1, 0.5, 0.5 }, values(params))
      optimizer.lr, optimizer.param_groups[1].lr = 2, 0
      optimizer:step(ones())
      assert.same({ -1, -3.5, -1.5 }, values(params))
    end
  )

  it("a bad group or schedule is an error that changes nothing", function()
    local params = ones()
    local function grouping(groups)
      return function()
        nn.SGD(params, { groups = groups })
      end
    end
    local optimizer = nn.SGD(params, { groups = { { params = "c", lr = 1 } } })
    assert_each_fails {
      ["group 1: params selects no parameter"] = grouping { { params = "bias" } },
      ["group 2: params selects no parameter"] = grouping { { params = "" }, { params = "a" } },
      ['group 1: unknown option "rate"'] = grouping { { params = "a", rate = 1 } },
      ["params must be a table of parameters"] = grouping { { lr = 1 } },
      ['params["a"] is not among'] = grouping { { params = { a = lumat.ones(1, 1) } } },
      ['"[" is no Lua pattern'] = grouping { { params = "[" } },
      ['a list of tables, but has the key "params"'] = grouping { params = "a" },
      ["lr of group 1 must be a number from 0, got -1"] = function()
        optimizer.param_groups[1].lr = -1
        optimizer:step(params)
      end,
      ["the result of the schedule must be a number from 0, got nil"] = function()
        nn.SGD(params, { schedule = function() end }):step(params)
      end,
    }
    assert.same({ 1, 1, 1 }, values(params))
    assert.equal(0, optimizer.steps)
  end)

  it("a script may keep a schedule and groups of its own in the optimizer's fields", function()
    local params = ones()
    local optimizer = nn.SGD(params, { lr = 2 })
    optimizer.schedule, optimizer.groups = { 10, 20 }, 3
    optimizer:step(ones())
    assert.same({ -1, -1, -1 }, values(params))
  end)

  it("gradients accumulate through scopes, or not at all if one does not fit", function()
    local total, grads = {}, ones()
    for _, scale in ipairs { 0.5, 2 } do
      lumat.scope(function()
        nn.accumulate_grads(total, grads, scale)
      end)
    end
    assert.same({ 1, 1, 1 }, values(grads))
    grads.c = lumat.ones(1, 2)
    suite.assert_fails(function()
      nn.accumulate_grads(total, grads)
    end, 'the total of "c" is 1x1 double', "but its gradient is 1x2")
    assert.same({ 2.5, 2.5, 2.5 }, values(total))
  end)

  it("the random state can be taken and put back", function()
    lumat.seed(-2 ^ 53)
    lumat.rand(1, 1)
    local state = lumat.random_state()
    assert.same({ seed = -2 ^ 53, draws = 1 }, state)
    local expected = lumat.randn(2, 3):totable()
    lumat.seed(5)
    lumat.set_random_state(state)
    suite.assert_fails(function()
      lumat.set_random_state { seed = 1, draws = -1 }
    end, "draws")
    assert.same(expected, lumat.randn(2, 3):totable())
  end)

  it("a run with groups, a schedule and dropout resumes as if it had not stopped", function()
    local function start(groups)
      local model = nn.Sequential { nn.Linear(3, 4), nn.Dropout(), nn.Linear(4, 2) }
      local schedule = nn.schedule { warmup = 2, cosine = 6 }
      return model, nn.SGD(model:parameters(), { lr = 0.1, groups = groups, schedule = schedule })
    end
    local function train(model, optimizer)
      for _ = 1, 3 do
        local _, grads = lumat.grad(function()
          return nn.cross_entropy(model(lumat.randn(2, 3)), { 1, 2 })
        end, model:parameters())
        optimizer:step(grads)
      end
      return model[1].weight:totable()
    end
    local model, optimizer = start { { params = "weight", lr = 1 / 3, momentum = 0.9 } }
    train(model, optimizer)
    model:save(folder:path("model"))
    optimizer:save(folder:path("optimizer"))
    local unbroken = train(model, optimizer)

    model, optimizer = start { { params = "bias", lr = 0 } }
    assert.same(
      unbroken,
      train(model:load(folder:path("model")), optimizer:load(folder:path("optimizer")))
    )
  end)

  it("a run that had a schedule does not resume without one", function()
    local path, params = folder:path("optimizer"), ones()
    nn.SGD(params, { lr = 2, schedule = nn.schedule { warmup = 9 } }):save(path)
    local optimizer = nn.SGD(params, { lr = 1 })
    suite.assert_fails(function()
      optimizer:load(path)
    end, "was saved with a schedule")
    assert.equal(1, optimizer.lr)
    assert.equal(2, nn.SGD(params, { schedule = nn.schedule() }):load(path).lr)
  end)

  it("a checkpoint holds the statistics of Normalize", function()
    local function network(stats)
      return nn.Sequential { nn.Normalize(stats), nn.Linear(stats:ncol(), 1) }
    end
    local path, x, blank = folder:path("model"), lumat.randn(5, 2) * 3 + 7, lumat.stats(2)
    local model = network(x:colstats())
    model:save(path)
    assert.same(model(x):totable(), network(blank):load(path)(x):totable())
    assert.same({ 0, 2 }, { blank:count(), #lumat.open(path):names() })
    suite.assert_fails(function()
      network(lumat.stats(3)):load(path)
    end, 'does not have statistics of 3 columns for "0.stats"')
  end)

  it("a file without groups or a random state leaves those as they are", function()
    local params = ones()
    nn.SGD(params, { lr = 2 }):save(folder:path("optimizer"), { random_state = false })
    local optimizer = nn.SGD(params, { groups = { { params = "a", lr = 4, momentum = 1 } } })
    lumat.seed(9)
    optimizer:load(folder:path("optimizer")):step(ones())
    assert.same({ -3, -1, -1 }, values(params))
    assert.same({ seed = 9, draws = 0 }, lumat.random_state())
  end)
end)
