-- Adapters within lumat. peft_spec.lua compares them with PEFT's.
local check = require "lumat.check"
local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local IDS = { 105, 102, 109, 109, 112 }

local function names_of(model)
  return table.concat(check.sorted_keys(model:parameters()), " ")
end

-- As training would, so that the adapters change the result.
local function disturbed(model)
  for _, parameter in pairs(model:parameters()) do
    parameter:add(
      parameter,
      lumat.arange(1, parameter:nrow(), { device = parameter:device() }):trans():sin(),
      1,
      0.1
    )
  end
  return model
end

suite.on_each_placement("nn.lora", function(opts)
  local function perceptron()
    lumat.seed(1)
    return nn.Sequential { nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2) }:to(opts)
  end

  it("adds alpha / rank times B·A to a layer, and trains only those", function()
    local model, x = perceptron(), lumat.randn(5, 3, opts)
    local before, weight, bias = model(x), model[1].weight, model[1].bias
    assert.equal(model, nn.lora(model, { targets = { "0" }, rank = 2, alpha = 3 }))
    assert.equal("0.lora_A.weight 0.lora_B.weight", names_of(model))
    suite.assert_matrix(before:totable(), model(x))
    local a, b = model[1].lora_A.weight, model[1].lora_B.weight:copy(lumat.randn(4, 2, opts))
    local expected = lumat.linear(x, weight + 1.5 * b * a, bias):totable()
    suite.assert_matrix(expected, model[1](x), 1e-5)
    suite.assert_matrix(expected, model:merge_adapter()[1](x), 1e-5)
    assert.equal("0.bias 0.weight 2.bias 2.weight", names_of(model))
  end)

  it("drops out the adapter's input in training alone", function()
    local model, x = perceptron():eval(), lumat.randn(5, 3, opts)
    local before = model(x)
    nn.lora(model, { targets = { "2" }, dropout = 1 })[3].lora_B.weight:fill(1)
    assert.is_true((model(x) - before):norm() > 0.1)
    suite.assert_matrix(before:totable(), model:train()(x))
  end)

  it("refuses targets that name nothing, and a second adapter, and changes nothing", function()
    local model = perceptron()
    suite.assert_fails(function()
      nn.lora(model, { targets = { "0", "q_proj" } })
    end, 'nn.lora: there is no Linear named "q_proj" to adapt; the names end in 0, 2')
    suite.assert_fails(function()
      nn.lora(model)
    end, "give targets")
    suite.assert_fails(function()
      model:merge_adapter()
    end, "has no adapters")
    assert.equal("0.bias 0.weight 2.bias 2.weight", names_of(model))
    suite.assert_fails(function()
      nn.lora(nn.lora(model, { targets = { "0" } }), { targets = { "2" } })
    end, "has adapters already")
  end)
end)

suite.on_each_device("adapters of a model", function(device)
  local new_folder = tiny.scratch()
  local CONFIG = { hidden_size = 32, num_hidden_layers = 1 }

  local function load(weights, stored)
    local folder = tiny.write(
      new_folder(),
      "llama",
      { config = CONFIG, edit = stored and tiny.stored_as(stored) }
    )
    return models.load(folder, { device = device, weights = weights })
  end

  local function gradients(model)
    return select(
      2,
      lumat.grad(function()
        return model:loss(IDS)
      end, model:parameters())
    )
  end

  for format, tolerance in pairs { half = 1e-4, bfloat16 = 1e-4, q8 = 0.1, q4 = 0.1 } do
    it(("train beside %s weights as beside floats, and merge"):format(format), function()
      local model, path = disturbed(nn.lora(load(format))), new_folder() .. ".safetensors"
      model:save(path)
      local in_float = nn.lora(load("float")):load(path)
      local found = gradients(model)
      for name, expected in pairs(gradients(in_float)) do
        assert.is_true((found[name] - expected):norm() < tolerance * expected:norm(), name)
      end
      local expected = in_float(IDS)
      assert.is_true((model:merge_adapter()(IDS) - expected):norm() < tolerance * expected:norm())
      local attention = model.model.layers[1].self_attn
      assert.same(
        { "float", format },
        { attention.q_proj.weight:dtype(), attention.k_proj.weight:dtype() }
      )
    end)
  end

  it("leave a file's 16 bits as they are, until they are merged or converted", function()
    local model = nn.lora(load(nil, "bfloat16")):train()
    local names = names_of(model):gsub("model.layers.0.self_attn.", ""):gsub("%.weight", "")
    assert.equal("q_proj.lora_A q_proj.lora_B v_proj.lora_A v_proj.lora_B", names)
    assert.equal("bfloat16", model.lm_head.weight:dtype())
    assert.equal(names_of(load()), names_of(model:merge_adapter()))
    assert.equal("double", nn.lora(load(nil, "bfloat16")):to { dtype = "double" }(IDS):dtype())
  end)

  it("stay float under compact, beside a layer that was added", function()
    local model = load()
    model.lm_head = nn.Linear(32, 9, { bias = false }):to { device = device }
    nn.lora(model, { targets = { "mlp.up_proj" } })
    local adapter =
      "model.layers.0.mlp.up_proj.lora_A.weight model.layers.0.mlp.up_proj.lora_B.weight"
    assert.equal("lm_head.weight " .. adapter, names_of(model))
    assert.equal(adapter, names_of(model:compact("q8")))
  end)
end)
