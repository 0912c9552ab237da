-- The reference is nn.cross_entropy of all logits.
local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

suite.on_each_device("model:loss", function(device)
  local new_folder = tiny.scratch()

  local function load(family, config)
    return models.load(tiny.write(new_folder(), family, { config = config }), { device = device })
  end

  local function assert_same_as_plain(model, lengths, ignore)
    local ids, labels = {}, {}
    for _, length in ipairs(lengths) do
      for k = 1, length do
        ids[#ids + 1] = 1 + #ids * #ids % 251
        labels[#ids - 1], labels[#ids] = k > 1 and ids[#ids] or 0, 0
      end
    end
    for _, place in ipairs(ignore) do
      labels[place - 1] = 0
    end
    labels[0] = nil
    local params, opts = model:parameters(), { lengths = lengths, ignore = ignore }
    local expected, expected_grads = lumat.grad(function()
      return 3 * nn.cross_entropy(model(ids, { lengths = lengths }), labels, { ignore = 0 })
    end, params)
    model.recompute = true
    local loss, grads = lumat.grad(function()
      return 3 * model:loss(ids, opts)
    end, params)
    suite.assert_matrix(expected:item(), loss, 1e-5)
    suite.assert_matrix(
      expected:item() / 3,
      model:loss(lumat.matrix(ids, { dtype = "int" }), opts),
      1e-5
    )
    for name, gradient in pairs(expected_grads) do
      suite.assert_matrix(gradient:totable(), grads[name], 2e-5)
    end
  end

  it(
    "has the value and gradients of all logits, with a tied head and over several blocks",
    function()
      local lengths = device == "cpu" and { 280, 0, 1, 299, 20 } or { 6, 0, 1, 4 }
      assert_same_as_plain(load("gpt2"), lengths, { 1, 2, 3, 9, 9 })
    end
  )

  it("calls a head of the user's own", function()
    local model = load("llama")
    model.lm_head = nn.Sequential { model.lm_head, nn.Tanh() }
    assert_same_as_plain(model, { 7 }, {})
  end)

  it("is 0 if nothing is predicted", function()
    local model = load("llama")
    local loss, grads = lumat.grad(function()
      return model:loss({ 5, 6, 7 }, { lengths = { 1, 2 }, ignore = { 3 } })
    end, model:parameters())
    suite.assert_matrix(0, loss)
    suite.assert_matrix(0, grads["lm_head.weight"])
  end)

  it("refuses wrong places, lengths and ids", function()
    local model = load("llama")
    for message, arguments in pairs {
      ["Llama:loss: ignore has the place 4, but there are 3 ids"] = {
        { 5, 6, 7 },
        { ignore = { 4 } },
      },
      ["ignore must be a list of places"] = { { 5, 6, 7 }, { ignore = { 0 } } },
      ["the lengths sum to 2"] = { { 5, 6, 7 }, { lengths = { 2 } } },
      ["999"] = { { 5, 999 } },
    } do
      suite.assert_fails(function()
        model:loss(unpack(arguments))
      end, message)
    end
  end)
end)
