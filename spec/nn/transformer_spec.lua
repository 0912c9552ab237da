local Folder = require "spec.support.folder"
local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local nn = require "lumat.nn"
local python = require "spec.support.python"
local suite = require "spec.support.suite"

-- As in transformer.py.
local SIZE, HEADS, STEPS = 6, 2, 8
local LENGTHS, MEMORY_LENGTHS = { 3, 1, 4 }, { 2, 5, 1 }

local function causal_encoder()
  return nn.TransformerEncoderLayer(SIZE, HEADS, {
    dim_feedforward = 10,
    dropout = 0,
    activation = "gelu",
    norm_first = true,
    layer_norm_eps = 0.01,
    bias = false,
    causal = true,
  })
end

local function encoder()
  return nn.TransformerEncoderLayer(SIZE, HEADS, { dim_feedforward = 10 }):eval()
end

local LAYERS = {
  encoder = encoder,
  causal_encoder = causal_encoder,
  cross_attention = function()
    return nn.MultiheadAttention(SIZE, HEADS)
  end,
  norms = function()
    return nn.Sequential { nn.RMSNorm(SIZE), nn.SiLU(), nn.LayerNorm(SIZE, { bias = false }) }
  end,
}

local function assert_alike(path, actual)
  local expected = lumat.load(path, { format = "safetensors" })
  for name in pairs(actual) do
    assert(expected[name], name .. " is not among PyTorch's results")
  end
  for name, matrix in pairs(expected) do
    local is_alike, problem = pcall(suite.assert_matrix, matrix:totable(), actual[name], 1e-10)
    assert(is_alike, ("%s of %s: %s"):format(name, path, tostring(problem)))
  end
end

local function layer_results(layer, data, opts)
  local inputs = layer:parameters()
  inputs.x = data.x
  local _, results, y = lumat.grad(function()
    local y = layer(data.x, LENGTHS, opts)
    return lumat.mul_elem(y, data.soft):allsum(), y
  end, inputs)
  results.y = y
  return results
end

local function loss_results(data)
  local results, known = {}, data.labels:clamp(1, SIZE)
  for name, arguments in pairs {
    ignore = { data.labels, { ignore = 0 } },
    weight = { known, { weight = data.weight } },
    smooth = { known, { label_smoothing = 0.2 } },
    all = { data.labels, { ignore = 0, weight = data.weight, label_smoothing = 0.2 } },
    soft = { data.soft, { weight = data.weight, label_smoothing = 0.2 } },
  } do
    local loss, grads = lumat.grad(function()
      return nn.cross_entropy(data.x, unpack(arguments))
    end, { data.x })
    results[name], results[name .. ".grad"] = loss, grads[1]
  end
  return results
end

local function trained_parameters(layer, data)
  local params = layer:parameters()
  local optimizer = nn.AdamW(params, {
    lr = 0.01,
    weight_decay = 0.1,
    groups = { { params = "^norm", lr = 0.05, weight_decay = 0 } },
    schedule = nn.schedule { warmup = 3, cosine = STEPS },
  })
  for _ = 1, STEPS do
    local total, last = {}, 0
    for _, length in ipairs(LENGTHS) do
      local x, soft = data.x:rows(last + 1, last + length), data.soft:rows(last + 1, last + length)
      local _, grads = lumat.grad(function()
        return nn.cross_entropy(layer(x), soft)
      end, params)
      nn.accumulate_grads(total, grads, 1 / #LENGTHS)
      last = last + length
    end
    optimizer:step(total)
  end
  return params
end

gradients.in_double("a transformer", function()
  local folder = Folder.new()

  python.it("exchanges checkpoints with PyTorch, and agrees with it on all results", function()
    local data = {
      x = lumat.randn(8, SIZE),
      memory = lumat.randn(8, SIZE),
      labels = lumat.matrix { 2, 0, 6, 1, 0, 2, 5, 3 },
      weight = lumat.rand(1, SIZE),
      soft = lumat.randn(8, SIZE):softmax(),
    }
    lumat.save(folder:path("data"), data, { format = "safetensors" })
    for name, make in pairs(LAYERS) do
      make():save(folder:path(name .. ".lumat"))
    end
    python.run("spec/nn/transformer.py", folder.root)

    assert_alike(folder:path("losses"), loss_results(data))
    local memory = { memory = data.memory, memory_lengths = MEMORY_LENGTHS }
    for name, make in pairs(LAYERS) do
      local layer = make():load(folder:path(name .. ".pytorch"))
      local results = layer_results(layer, data, name == "cross_attention" and memory or nil)
      assert_alike(folder:path(name .. ".results"), results)
    end
    local layer = causal_encoder():load(folder:path("causal_encoder.pytorch"))
    assert_alike(folder:path("trained"), trained_parameters(layer, data))
  end)

  it("gives through a cache, in pieces of any size, the results of one pass", function()
    local model = nn.Sequential { causal_encoder(), causal_encoder(), nn.Linear(SIZE, 3) }
    local x, cache, pieces = lumat.randn(21, SIZE), nn.KVCache(model), {}
    for k, count in ipairs { 1, 1, 1, 12, 1, 1, 4 } do
      local rows = x:rows(cache:length() + 1, cache:length() + count)
      pieces[k] = lumat.scope(model, rows, nil, { cache = cache })
    end
    suite.assert_matrix(model(x):totable(), lumat.concat_rows(pieces), 1e-13)
  end)

  it("drops out in training only, and takes any activation", function()
    local layer, x = encoder(), lumat.randn(4, SIZE)
    local steady = layer(x):totable()
    assert.same(steady, layer(x):totable())
    assert.not_same(steady, layer:train()(x):totable())
    for _, activation in ipairs { lumat.relu, nn.ReLU() } do
      local opts = { dim_feedforward = 10, dropout = 0, activation = activation }
      local other = nn.TransformerEncoderLayer(SIZE, HEADS, opts):load(layer:parameters())
      assert.same(steady, other(x):totable())
    end
  end)

  it("drops attention weights in training only, and scales the others", function()
    local layer = nn.MultiheadAttention(SIZE, 1, { dropout = 0.25, bias = false })
    local zeros, identity = lumat.zeros(2 * SIZE, SIZE), lumat.eye(SIZE)
    layer.in_proj_weight:copy(lumat.concat_rows { zeros, identity })
    layer.out_proj.weight:copy(identity)
    local x, opts = lumat.zeros(200, SIZE), { memory = identity } -- the output is the weights
    local weights = layer(x, nil, opts) * (0.75 * SIZE)
    suite.assert_matrix(lumat.gt(weights, 0.5):totable(), weights, 1e-6)
    suite.assert_near(0.75, weights:mean(), 0.05)
    suite.assert_matrix(1 / SIZE, layer:eval()(x, nil, opts), 1e-6)
    local whole = nn.TransformerEncoderLayer(SIZE, HEADS, { dim_feedforward = 10, dropout = 1 })
    suite.assert_matrix(0, whole.self_attn(identity))
  end)

  it("names the values of bad input, and leaves the cache as it was", function()
    local layer, x = causal_encoder(), lumat.randn(4, SIZE)
    local cache, plain = nn.KVCache(layer), encoder()
    local cached = { cache = cache }
    layer(x, nil, cached)
    -- stylua: ignore
    for message, mistake in pairs {
      ["4 heads do not divide the size 6"] = function() nn.TransformerEncoderLayer(6, 4) end,
      ['activation must be "relu", "gelu", a function or a layer, got "elu"'] = function()
        nn.TransformerEncoderLayer(6, 2, { activation = "elu" })
      end,
      ["lengths add up to 3"] = function() layer(x, { 3 }, cached) end,
      ["one sequence, but there are 2 lengths"] = function() layer(x, { 3, 1 }, cached) end,
      ["the cache belongs to another model"] = function() causal_encoder()(x, nil, cached) end,
      ["needs a layer with causal"] = function() plain(x, nil, { cache = nn.KVCache(plain) }) end,
      ["cache must be a cache from nn.KVCache"] = function() layer(x, nil, { cache = {} }) end,
      ["lengths must be a list, and options come third"] = function() layer(x, cached) end,
      ["a cache is an option"] = function() layer(x, nil, cache) end,
      ["{ memory = m }"] = function() plain.self_attn(x, x, x) end,
      ["needs memory_lengths"] = function() plain.self_attn(x, { 3, 1 }, { memory = x }) end,
      ["the input is 4x1"] = function() plain(x:col(1)) end,
      ["the memory is 4x1"] = function() plain.self_attn(x, nil, { memory = x:col(1) }) end,
      ["but no memory"] = function() plain.self_attn(x, nil, { memory_lengths = { 4 } }) end,
    } do
      suite.assert_fails(mistake, "transformer_spec.lua:", message)
      assert.equal(4, cache:length())
    end
  end)
end)
