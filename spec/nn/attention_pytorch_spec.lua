-- attention, rope and rms_norm beside PyTorch, in double.
local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local python = require "spec.support.python"
local suite = require "spec.support.suite"

local TOLERANCE = 1e-10
local LENGTHS, KEY_LENGTHS = { 131, 1, 9 }, { 131, 70, 12 }

local function attention(opts)
  opts.heads, opts.kv_heads, opts.lengths, opts.key_lengths = 4, 2, LENGTHS, KEY_LENGTHS
  return function(x)
    return lumat.attention(x.q, x.k, x.v, opts)
  end
end

local function rope(opts)
  opts.heads, opts.lengths = 4, LENGTHS
  return function(x)
    return x.q:rope(opts)
  end
end

local CASES = {
  ["attention"] = attention { scale = 0.7 },
  ["causal attention"] = attention { causal = true },
  ["rope"] = rope {},
  ["interleaved rope"] = rope { interleaved = true, base = 500, first = 1000 },
  ["rms_norm"] = function(x)
    return lumat.rms_norm(x.q, x.gain)
  end,
}

local from_pytorch

local function pytorch_result(name, opts)
  if not from_pytorch then
    local path = os.tmpname()
    python.run("spec/nn/attention.py", path .. ".npz")
    from_pytorch = lumat.load(path .. ".npz", { device = "cpu" })
    os.remove(path .. ".npz")
    os.remove(path)
  end
  return from_pytorch[name]:to(opts)
end

gradients.in_double("PyTorch's outputs and gradients", function(opts)
  local function assert_as_pytorch(name, actual)
    suite.assert_near(0, (actual - pytorch_result(name, opts)):abs():max(), TOLERANCE)
  end

  for title, compute in pairs(CASES) do
    python.it("are those of " .. title, function()
      local inputs = {}
      for _, name in ipairs { "q", "k", "v", "gain" } do
        inputs[name] = pytorch_result(name, opts)
      end
      local grad = pytorch_result("grad", opts)
      local _, grads = lumat.grad(function()
        return lumat.mul_elem(compute(inputs), grad):allsum()
      end, inputs)
      assert_as_pytorch(title, compute(inputs))
      for name in pairs(inputs) do
        assert_as_pytorch(title .. " at " .. name, grads[name])
      end
    end)
  end
end)
