local Folder = require "spec.support.folder"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local function relative_error(result, wanted)
  return (result - wanted):norm() / wanted:norm()
end

suite.on_each_device("lumat.quantize", function(device)
  local opts = { dtype = "float", device = device }
  before_each(function()
    lumat.seed(1)
  end)

  -- About one value in 500 is so many times as large.
  local function with_outliers(nrow, ncol, factor)
    local is_outlier = lumat.lt(lumat.rand(nrow, ncol, opts), 0.002)
    return lumat.mul_elem(lumat.randn(nrow, ncol, opts), 1 + is_outlier * (factor - 1))
  end

  it("keeps a product within 2%, also with outliers in the weights or in the input", function()
    for _, factor in ipairs { 1, 10, 100, 300, 1e4 } do
      for _, sides in ipairs { { factor, 1 }, { 1, factor } } do
        local weight, x = with_outliers(64, 400, sides[1]), with_outliers(20, 400, sides[2])
        local result = lumat.linear(x, lumat.quantize(weight))
        assert.is_true(relative_error(result, x * weight:trans()) < 0.02)
      end
    end
  end)

  it("keeps each value within half a step, and zeros as zeros", function()
    for _, scale in ipairs { 1e-3, 1, 1e6 } do
      local weight = (2 * lumat.rand(5, 141, opts) - 1) * scale
      weight:row(2):fill(0)
      local restored = lumat.quantize(weight):dequantize()
      assert.is_true((restored - weight):abs():max() <= scale * 1.01 / 254)
      suite.assert_matrix(0, restored:row(2))
    end
    suite.assert_matrix(
      0,
      lumat.linear(lumat.zeros(1, 9, opts), lumat.quantize(lumat.ones(2, 9, opts)))
    )
  end)

  it("lets a NaN or an infinity reach its row of the result, and no other", function()
    local stored = lumat.quantize(lumat.zeros(9, 140, opts))
    for _, nrow in ipairs { 3, 17 } do
      local x = lumat.ones(nrow, 140, opts):set(1, 139, 0 / 0):set(2, 5, 1 / 0)
      local result = lumat.linear(x, stored)
      suite.assert_matrix(0 / 0, result:rows(1, 2))
      suite.assert_matrix(0, result:rows(3))
    end
    local spoiled = lumat.quantize(lumat.zeros(2, 20, opts):set(1, 20, 0 / 0))
    suite.assert_matrix({ { 0 / 0, 0 } }, lumat.linear(lumat.ones(1, 20, opts), spoiled))
  end)

  it("takes 8.5 bits a value, and gives the same on every device and from every dtype", function()
    local weight =
      lumat.randn(7, 256, { dtype = "float", device = "cpu" }):to { dtype = "bfloat16" }
    local wanted = lumat.quantize(weight:to { dtype = "float" }):dequantize():totable()
    suite.assert_matrix(wanted, lumat.quantize(weight:to { device = device }):dequantize())
    local moved = lumat.quantize(weight):to { device = device }
    assert.are.same({ 7, 256, device }, { moved:nrow(), select(2, moved:shape()), moved:device() })
    assert.equal(256 * 8.5, moved[1]:ncol() * 16)
    suite.assert_matrix({ wanted[7], wanted[1] }, moved:take_rows { 7, 1 })
  end)

  it("names what does not fit", function()
    local stored, x = lumat.quantize(lumat.ones(2, 3, opts)), lumat.ones(4, 3, opts)
    -- stylua: ignore
    for text, action in pairs {
      ["x is 4x2, but the 2x3 weight takes 3"] = function() lumat.linear(x:cols(2), stored) end,
      ["bias must be 1x2, got 1x3"] = function() lumat.linear(x, stored, x:row(1)) end,
      ["takes a float input"] = function() lumat.linear(x:to { dtype = "double" }, stored) end,
      ["a weight from lumat.quantize, got"] = function() lumat.linear(x, {}) end,
      ["not as lumat.quantize made it"] = function() lumat.linear(x, { x, 3, "q8" }) end,
      ["index 3"] = function() stored:take_rows { 3 } end,
      ["got an int one"] = function() lumat.quantize(x:to { dtype = "int" }) end,
    } do
      suite.assert_fails(action, text)
    end
  end)
end)

for format, allowed in pairs { half = 1e-3, bfloat16 = 1e-2, q8 = 2e-2, q4 = 0.15 } do
  suite.on_each_device(("a layer compacted to %s"):format(format), function(device)
    local folder, IDS = Folder.new(), { 3, 1, 9 }

    -- Its first and last weights are one matrix.
    local function new_model(seed)
      lumat.seed(seed)
      local model =
        nn.Sequential { nn.Embedding(9, 20), nn.Linear(20, 20), nn.LayerNorm(20), nn.Linear(20, 9) }
      model[4].weight, model[3].alias = model[1].weight, model[1].weight
      return model:to { dtype = "float", device = device }
    end

    local function bias_gradient(model)
      local _, grads = lumat.grad(function()
        return nn.cross_entropy(model(IDS), { 2, 2, 5 })
      end, model:parameters())
      return grads["1.bias"]
    end

    it("computes nearly the same, passes gradients through, and keeps its ties", function()
      local full, model = new_model(1), new_model(1)
      assert.equal(model, lumat.scope(model.compact, model, format))
      assert.equal(format, model[2].weight:dtype())
      assert.equal(format == "q4" and "q8" or format, model[4].weight:dtype())
      assert.equal(model[1].weight, model[4].weight)
      assert.equal(model[1].weight, model[3].alias)
      assert.is_true(relative_error(model(IDS), full(IDS)) < allowed)
      assert.is_true(relative_error(bias_gradient(model), bias_gradient(full)) < 5 * allowed)
      assert.is_nil(model:parameters()["1.weight"])
      assert.is_not_nil(model:parameters()["2.weight"])
    end)

    it("is saved, loaded and moved", function()
      local path, model = folder:path("model.safetensors"), new_model(1):compact(format)
      model:save(path)
      assert.is_true(relative_error(new_model(2):load(path)(IDS), model(IDS)) < allowed)
      suite.assert_matrix(model[1](IDS):totable(), new_model(2):load(path)[1](IDS))
      suite.assert_matrix(model(IDS):totable(), new_model(2):compact(format):load(path)(IDS))
      new_model(1):save(path)
      local loaded = new_model(2):compact(format):load(path):to { dtype = "float", device = "cpu" }
      assert.are.same({ format, "cpu" }, { loaded[2].weight:dtype(), loaded[2].weight:device() })
      assert.is_true(relative_error(loaded(IDS):to { device = device }, model(IDS)) < allowed)
    end)

    it("must be float, and otherwise stays as it is", function()
      local model = new_model(1)
      model[2]:to { dtype = "double" }
      suite.assert_fails(function()
        model:compact(format)
      end, "Sequential:compact", 'dtype = "float"')
      assert.equal("float", model[1].weight:dtype())
    end)
  end)
end
