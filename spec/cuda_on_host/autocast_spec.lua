-- What mixed precision asks of a GPU. The stand-in's second GPU is a T4, which has no bfloat16.
local GPT = dofile("examples/gpt/model.lua")
local lumat = require "lumat"
local nn = require "lumat.nn"
local probe = require "spec.cuda_on_host.probe"
local suite = require "spec.support.suite"

if not probe then
  return
end

local FLOATS = { dtype = "float", device = "cuda:0" }

describe("autocast on the stand-in", function()
  local function step_of_linear(precision, rows, outputs)
    local x, weight = lumat.ones(rows, 32, FLOATS), lumat.ones(outputs, 32, FLOATS)
    return function()
      lumat.autocast(precision, lumat.grad, function()
        return lumat.linear(x, weight):allsum()
      end, { x, weight })
    end
  end

  it("rounds the input, the weight and the gradient of linear once each", function()
    local in_float = probe.warm_counts_of(step_of_linear("float", 24, 16))
    local counts = probe.warm_counts_of(step_of_linear("bfloat16", 24, 16))
    assert.same({ launches = in_float.launches + 3 }, counts)
  end)

  it("rounds q, k, v and the gradient of attention once each", function()
    local q, k, v = lumat.ones(8, 16, FLOATS), lumat.ones(8, 16, FLOATS), lumat.ones(8, 16, FLOATS)
    local counts = probe.warm_counts_of(function()
      lumat.autocast("bfloat16", lumat.grad, function()
        return lumat.attention(q, k, v):allsum()
      end, { q, k, v })
    end)
    assert.same({ launches = 7 + 4 }, counts)
  end)

  it("aligns all but a sliver of the products at an odd width", function()
    assert.is_true(probe.aligned_tensor_share(step_of_linear("bfloat16", 24, 257)) > 0.99)
    assert.equal(0, probe.aligned_tensor_share(step_of_linear("float", 24, 257)))
  end)

  for _, precision in ipairs { "bfloat16", "float" } do
    it("gives cuBLAS bfloat16 weights as they are, in " .. precision, function()
      local x = lumat.ones(128, 8, FLOATS)
      local weight = lumat.ones(64, 8, FLOATS):to { dtype = "bfloat16" }
      local function run()
        lumat.autocast(precision, lumat.linear, x, weight)
      end
      assert.equal(1, probe.aligned_tensor_share(run))
      -- One launch prepares x, and the others are products.
      assert.same({ launches = precision == "float" and 4 or 2 }, probe.warm_counts_of(run))
    end)
  end

  it("gives float's results on a card without bfloat16", function()
    local x = lumat.randn(20, 16, { dtype = "float", device = "cuda:1" })
    local weight = x:to { dtype = "bfloat16" }
    local function run()
      return lumat.linear(lumat.attention(x, x, x) * x:rows(1, 16), weight)
    end
    suite.assert_matrix(run():totable(), lumat.autocast("bfloat16", run))
  end)

  it("trains a small GPT to within 2% of float's loss", function()
    local function last_loss(precision)
      lumat.seed(3)
      local model = GPT(7, { window = 12, width = 16, heads = 1, layers = 1 }, 0):to(FLOATS)
      local optimizer, ids, labels = nn.AdamW(model:parameters(), { lr = 0.01 }), {}, {}
      for k = 1, 24 do
        ids[k], labels[k] = k * k % 7 + 1, (k + 1) * (k + 1) % 7 + 1
      end
      local loss, grads
      for _ = 1, 12 do
        loss, grads = lumat.autocast(precision, lumat.grad, function()
          return nn.cross_entropy(model(ids, { 12, 12 }), labels)
        end, model:parameters())
        optimizer:step(grads)
      end
      return loss:item()
    end
    local in_float, mixed = last_loss("float"), last_loss("bfloat16")
    assert.is_true(in_float < math.log(7) / 2)
    assert.are_not.equal(in_float, mixed)
    suite.assert_near(in_float, mixed, 0.02 * in_float)
  end)
end)
