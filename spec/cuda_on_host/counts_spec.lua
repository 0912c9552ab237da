-- What a call asks of the driver once it has been made before.
local lumat = require "lumat"
local nn = require "lumat.nn"
local probe = require "spec.cuda_on_host.probe"
local suite = require "spec.support.suite"

if not probe then
  return
end

local opts = { dtype = "float", device = suite.gpu }

local warm_counts_of = probe.warm_counts_of

describe("a warm call on the stand-in", function()
  -- The launches for a small matrix, for few long rows and for many short ones.
  local SHAPES = { { 32, 10 }, { 2, 20000 }, { 4096, 8 } }
  for name, launches in pairs {
    rowsum = { 1, 2, 1 },
    rowmax = { 1, 2, 1 },
    colsum = { 1, 1, 2 },
    colmax = { 1, 1, 2 },
    softmax = { 1, 1, 1 },
    sigmoid = { 1, 1, 1 },
    normalize = { 3, 3, 4 },
  } do
    it(("of %s only launches, into a new matrix or out"):format(name), function()
      for k, shape in ipairs(SHAPES) do
        local x = lumat.ones(shape[1], shape[2], opts)
        local out = x[name](x)
        for _, arguments in ipairs { { x }, { out, x } } do
          local counts = warm_counts_of(function()
            x[name](unpack(arguments))
          end)
          assert.same({ launches = launches[k] }, counts)
        end
      end
    end)
  end

  local x, square, odd, labels, swish, halves, bytes
  setup(function()
    x, square = lumat.ones(32, 12, opts), lumat.ones(12, 12, opts)
    odd, labels = lumat.ones(1, 65537, opts), lumat.ones(32, 2, opts):col(1)
    halves, bytes = x:to { dtype = "half" }, lumat.quantize(x)
    swish = lumat.kernel(function(a, beta)
      return a * lumat.fn.sigmoid(beta * a)
    end)
  end)

  -- stylua: ignore
  for title, case in pairs {
    ["a product"] = { { launches = 1 }, function() return x * square end },
    ["linear in 16 bits"] = { { launches = 1 }, function() lumat.linear(square, halves) end },
    ["linear in 8 bits"] = { { launches = 2 }, function() lumat.linear(x:row(1), bytes) end },
    ["a fused kernel"] = { { launches = 1 }, function() swish(x, 1.5) end },
    ["a fused kernel into out"] = { { launches = 1 }, function() swish:into(x, x, 2) end },
    ["a fused row sum"] = { { launches = 1 }, function() swish:rowsum(x, 1.5) end },
    ["a fused column sum"] = { { launches = 1 }, function() swish:colsum(x, 1.5) end },
    ["take_rows by a list"] = { { launches = 1, uploads = 1 }, function() x:take_rows { 2 } end },
    ["take_rows by indices on the GPU"] =
      { { launches = 2, waits = 1 }, function() x:take_rows(labels) end },
    ["a map that ends in part of a pack"] = { { launches = 1 }, function() odd:exp() end },
    ["a fused kernel that does so"] = { { launches = 1 }, function() swish(odd, 1.5) end },
    ["layer_norm"] = { { launches = 1 }, function() lumat.layer_norm(x, x, x) end },
    ["sum"] = { { launches = 1, waits = 1 }, function() x:sum() end },
    ["get"] = { { waits = 1 }, function() x:get(1, 1) end },
  } do
    it("of " .. title .. " does no more than it must", function()
      assert.same(case[1], warm_counts_of(case[2]))
    end)
  end

  it("of a depthwise convolution and its gradients is the same for any channels", function()
    local function counts_with(channels)
      local layer = nn.Conv1d(channels, 2 * channels, 3, { groups = channels }):to(opts)
      local inputs = { lumat.ones(5, channels, opts), layer.weight }
      return warm_counts_of(function()
        lumat.grad(function()
          return layer(inputs[1]):allsum()
        end, inputs)
      end)
    end
    assert.same(counts_with(2), counts_with(8))
  end)

  it("of a training step, with its batch and labels on the CPU, never waits", function()
    local model = nn.Sequential({ nn.Linear(12, 16), nn.ReLU(), nn.Linear(16, 4) }):to(opts)
    local optimizer = nn.Adam(model:parameters())
    local batch = lumat.ones(8, 12, { dtype = "float", device = "cpu" })
    local classes = lumat.ones(8, 1, { dtype = "int", device = "cpu" })
    local counts = warm_counts_of(function()
      local _, grads = lumat.grad(function()
        return nn.cross_entropy(model(batch:to(opts)), classes)
      end, model:parameters())
      optimizer:step(grads)
    end)
    assert.same({ launches = 21, uploads = 3 }, counts)
  end)

  it("of a GPT's step is the same for any heads and equal sequences", function()
    local function counts_with(heads, lengths)
      local shape = { window = 8, width = 8, heads = heads, layers = 1 }
      local model, ids = require "examples.gpt.model"(8, shape, 0.1):to(opts), { 1, 2, 3, 4, 5, 6 }
      local params, total = model:parameters(), {}
      local groups = { { params = "bias", weight_decay = 0 } }
      local optimizer = nn.AdamW(params, { groups = groups, schedule = nn.schedule { cosine = 9 } })
      local loss_options =
        { ignore = 1, weight = { 1, 2, 3, 4, 5, 6, 7, 8 }, label_smoothing = 0.1 }
      return warm_counts_of(function()
        local _, grads = lumat.grad(function()
          return nn.cross_entropy(model(ids, lengths), ids, loss_options)
        end, params)
        nn.clip_grad_norm(nn.accumulate_grads(total, grads), 1)
        optimizer:step(total)
      end)
    end
    local counts = counts_with(2, { 3, 3 })
    -- It waits to look for NaN: under `ignore`, under `weight`, and in clip_grad_norm.
    assert.same({ launches = counts.launches, uploads = counts.uploads, waits = 3 }, counts)
    assert.same(counts, counts_with(4, { 2, 2, 2 }))
  end)
end)

describe("uploads to the stand-in", function()
  local function on_cpu(nrow)
    return lumat.empty(nrow, 1024, { dtype = "float", device = "cpu" })
  end

  it("of up to 2 MB leave the source free at once, and wait once for each 2 MB", function()
    local source, x = on_cpu(128), lumat.empty(16 * 128, 1024, opts)
    local counts = probe.counts_of(function()
      for k = 1, 16 do
        x:rows(128 * k - 127, 128 * k):copy(source:fill(k))
      end
    end)
    assert.equal(16, counts.uploads)
    assert.is_true(counts.waits == 3 or counts.waits == 4)
    for k = 1, 16 do
      assert.equal(k, x:get(128 * k, 1024))
    end
  end)

  it("of more are one blocking copy", function()
    local source, x = on_cpu(513):fill(7), lumat.empty(513, 1024, opts)
    local counts = probe.counts_of(function()
      x:copy(source)
    end)
    assert.same({ waits = 1 }, counts)
    assert.equal(7, x:get(513, 1024))
  end)
end)
