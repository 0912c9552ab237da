local gradients = require "spec.support.gradients"
local lfs = require "lfs"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local function names_of(params)
  local names = {}
  for name in pairs(params) do
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

-- How to make each layer for a 3x2 input, and how to run it if a plain call will not do.
-- stylua: ignore
local examples = {
  BatchNorm = { function() return nn.BatchNorm(2) end },
  ["BatchNorm after eval"] = { function() return nn.BatchNorm(2):eval() end },
  Dropout = { nn.Dropout, function(layer, x) lumat.seed(2) return layer(x) end },
  Embedding = { function() return nn.Embedding(4, 2) end,
    function(layer, x) return lumat.mul_elem(layer { 4, 1, 4 }, x) end },
  GELU = { nn.GELU },
  ["GELU by tanh"] = { function() return nn.GELU { approximate = "tanh" } end },
  GRUCell = { function() return nn.GRUCell(2, 2) end,
    function(cell, x) return cell(x, cell(x)) end },
  LSTMCell = { function() return nn.LSTMCell(2, 2) end,
    function(cell, x) return lumat.concat_cols { cell(x, cell(x)) } end },
  LayerNorm = { function() return nn.LayerNorm(2, { eps = 0.5 }) end },
  Linear = { function() return nn.Linear(2, 4) end },
  LogSoftmax = { nn.LogSoftmax },
  Normalize = { function() return nn.Normalize(lumat.randn(5, 2):colstats()) end },
  ReLU = { nn.ReLU },
  Sequential = { function()
    local shared = nn.Linear(2, 2)
    return nn.Sequential { shared, nn.Tanh(), shared }
  end },
  Sigmoid = { nn.Sigmoid },
  Softmax = { nn.Softmax },
  Tanh = { nn.Tanh },
}

for file in lfs.dir("spec/support/layer_examples") do
  local family = file:match("^(.*)%.lua$")
  for name, example in pairs(family and require("spec.support.layer_examples." .. family) or {}) do
    examples[name] = example
  end
end

gradients.in_double("the layer", function()
  for _, name in ipairs(names_of(examples)) do
    it(name .. " passes gradcheck", function()
      local make, run = unpack(examples[name])
      local layer, x = make(), lumat.randn(3, 2)
      local params = layer:parameters()
      for _, key in ipairs(names_of(params)) do
        params[key]:copy(lumat.randn(params[key]:shape()))
      end
      params.x = x
      gradients.assert_right(function()
        return run and run(layer, x) or layer(x)
      end, params)
    end)
  end

  it("Linear computes x·weightᵀ + bias, from weights within ±1/√inputs", function()
    local layer = nn.Linear(2, 1):load { weight = lumat.matrix { 2, 3 }, bias = lumat.matrix { 1 } }
    suite.assert_matrix({ { 9 }, { -2 } }, layer(lumat.matrix { { 1, 2 }, { 0, -1 } }))
    local weight = nn.Linear(100, 20).weight
    suite.assert_near(0.1, weight:max(), 0.002)
    suite.assert_near(-0.1, weight:min(), 0.002)
    assert.are.same({ "weight" }, names_of(nn.Linear(2, 1, { bias = false }):parameters()))
  end)

  it("Dropout zeroes a share p and scales the rest, in training only", function()
    local model, x = nn.Sequential { nn.Dropout(0.75) }, lumat.ones(50, 80)
    local y = model(x)
    suite.assert_near(0.75, lumat.eq(y, 0):mean(), 0.03)
    assert.equal(1, (lumat.eq(y, 0) + lumat.eq(y, 4)):min())
    suite.assert_matrix(1, model:eval()(x))
    assert.equal(0, model:train()(x):min())
    suite.assert_matrix(0, nn.Dropout(1)(x))
  end)

  it("BatchNorm keeps running averages, and uses them after eval", function()
    local layer, x = nn.BatchNorm(1, { eps = 0, momentum = 0.5 }), lumat.matrix { { 1 }, { 5 } }
    suite.assert_matrix({ { -1 }, { 1 } }, layer(x), 1e-15)
    suite.assert_matrix({ { -0.5 / 4.5 ^ 0.5 }, { 3.5 / 4.5 ^ 0.5 } }, layer:eval()(x), 1e-15)
    assert.equal(1, layer.num_batches_tracked:item())
  end)

  it("Dropout drops infinities to 0", function()
    local y = nn.Dropout(0.5)(lumat.full(20, 20, math.huge))
    suite.assert_near(0.5, lumat.eq(y, 0):mean(), 0.1)
    assert.equal(1, (lumat.eq(y, 0) + lumat.eq(y, math.huge)):min())
    suite.assert_matrix(0, nn.Dropout(1)(lumat.full(1, 2, -math.huge)))
  end)

  for dtype, large in pairs { float = 1e30, double = 1e200 } do
    it("BatchNorm standardizes a " .. dtype .. " column whose variance overflows", function()
      local layer = nn.BatchNorm(2):to { dtype = dtype }
      local x = lumat.matrix({ { -large, large }, { large, large } }, { dtype = dtype })
      local _, grads, y = lumat.grad(function()
        local y = layer(x)
        return y:row(1):allsum(), y
      end, { x = x, weight = layer.weight })
      suite.assert_matrix({ { -1, 0 }, { 1, 0 } }, y, 1e-6)
      suite.assert_matrix({ { -1, 0 } }, grads.weight, 1e-6)
      suite.assert_matrix(0, grads.x:col(1), 1e-6)
    end)
  end

  it("LayerNorm keeps its precision far from 0 in float", function()
    local x = lumat.matrix({ 1e6, 1e6 + 1, 1e6 + 1 }, { dtype = "float" })
    local y = nn.LayerNorm(3, { eps = 0 }):to { dtype = "float" }(x)
    suite.assert_matrix({ { -2 ^ 0.5, 0.5 ^ 0.5, 0.5 ^ 0.5 } }, y, 1e-6)
  end)
end)

gradients.in_double("a model", function(opts)
  local Tied = nn.class("Tied")
  function Tied:init()
    self.blocks = { nn.Linear(2, 2), nn.Sequential { nn.ReLU(), nn.BatchNorm(2) } }
    self.gain = nn.parameter(lumat.ones(1, 2))
    self.same_gain, self.constant, self.blocks[1].owner = self.gain, lumat.ones(1, 1), self
  end
  function Tied:forward(x)
    return lumat.mul_elem(self.blocks[2](self.blocks[1](x)), self.gain)
  end

  it("names its parameters as PyTorch does, and a shared one once", function()
    local expected =
      { "blocks.0.bias", "blocks.0.weight", "blocks.1.1.bias", "blocks.1.1.weight", "gain" }
    assert.are.same(expected, names_of(Tied():parameters()))
  end)

  it("prints its layers", function()
    local lines = {
      "Tied()",
      "  blocks.0: Linear(2, 2)",
      "  blocks.1: Sequential()",
      "    0: ReLU()",
      "    1: BatchNorm(2)",
    }
    assert.equal(table.concat(lines, "\n"), tostring(Tied()))
  end)

  it("inherits from another class", function()
    local Doubled = nn.class("Doubled", nn.Linear)
    function Doubled:forward(x)
      return 2 * nn.Linear.forward(self, x)
    end
    local layer = Doubled(1, 1):load { weight = lumat.ones(1, 1), bias = lumat.ones(1, 1) }
    assert.equal(8, layer(lumat.full(1, 1, 3)):item())
  end)

  it("moves with its buffers, and an earlier optimizer goes on", function()
    local model = Tied():to { device = "cpu" }
    local params = model:parameters()
    local optimizer = nn.Adam(params, { lr = 0.25 })
    local function step(place)
      optimizer:step(select(
        2,
        lumat.grad(function()
          return model(lumat.randn(4, 2, place)):allsum() + 100 * model.gain:allsum()
        end, params)
      ))
    end
    step { device = "cpu" }
    local floats = { dtype = "float", device = opts.device }
    assert.equal(model, model:to(floats))
    step(floats)
    assert.are.same(floats, { dtype = model.gain:dtype(), device = model.gain:device() })
    assert.equal("int", model.blocks[2][2].num_batches_tracked:dtype())
    suite.assert_matrix(0.5, model.gain, 1e-3)
  end)

  it("names the layer and both shapes of a mistake deep inside", function()
    local model = nn.Sequential { nn.Linear(7, 3), nn.Sequential { nn.ReLU(), nn.Linear(5, 2) } }
    suite.assert_fails(
      function()
        model(lumat.ones(4, 7))
      end,
      "layers_spec.lua:",
      table.concat({
        "Linear: the input is 4x3, but the 2x5 weight takes 5 columns",
        "in Linear(5, 2), given a 4x3 matrix",
        'in "1" of Sequential(), given a 4x3 matrix',
        'in "1" of Sequential(), given a 4x7 matrix',
      }, "\n  ")
    )
  end)

  -- stylua: ignore
  local mistakes = {
    ["the input size must be a whole number from 1, got 2.5"] = function() nn.Linear(2.5, 1) end,
    ['unknown option "bais"; expected bias'] = function() nn.Linear(2, 1, { bais = true }) end,
    ["p must be a number from 0 to 1, got 2"] = function() nn.Dropout(2) end,
    ["ReLU: too many arguments"] = function() nn.ReLU(true) end,
    ["entry 1 must be a layer"] = function() nn.Sequential { nn.ReLU } end,
    ["must be a list of layers"] = function() nn.Sequential(nn.ReLU(), nn.Tanh()) end,
    ["h is 1x3, but must be 4x3"] = function()
      nn.LSTMCell(2, 3)(lumat.ones(4, 2), lumat.ones(1, 3))
    end,
    ["the input is 4x1"] = function() nn.BatchNorm(3)(lumat.ones(4, 1)) end,
    ["at least 2 rows"] = function() nn.BatchNorm(3)(lumat.ones(1, 3)) end,
    ["count from 1"] = function() nn.Embedding(3, 2) { 0 } end,
    ["has no forward method"] = function() nn.class("Empty")()(1) end,
    ['dtype must be "float" or "double"'] = function() nn.Linear(1, 1):to { dtype = "int" } end,
    ["cannot be saved with dims = 1"] = function() nn.parameter(lumat.ones(2, 2), { dims = 1 }) end,
  }
  for _, message in ipairs(names_of(mistakes)) do
    it("says: " .. message, function()
      suite.assert_fails(mistakes[message], "layers_spec.lua:", message)
    end)
  end
end)

suite.on_cpu("every layer of lumat.nn", function()
  it("has a gradcheck here", function()
    for name, value in pairs(nn) do
      assert(type(value) ~= "table" or examples[name], name .. " has no example")
    end
  end)
end)
