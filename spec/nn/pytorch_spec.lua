-- One model with every kind of layer and loss, here and in the Python that LUMAT_TEST_PYTHON names.
local Folder = require "spec.support.folder"
local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local PYTHON = os.getenv("LUMAT_TEST_PYTHON") or ""
local STEPS, TOLERANCE = 10, 1e-10

local OPTIMIZERS = {
  sgd = { "SGD", { lr = 0.05 } },
  momentum = { "SGD", { lr = 0.05, momentum = 0.9, weight_decay = 0.01 } },
  nesterov = { "SGD", { lr = 0.05, momentum = 0.9, nesterov = true } },
  adam = { "Adam" },
  decayed = { "Adam", { lr = 0.01, betas = { 0.8, 0.9 }, weight_decay = 0.1 } },
  adamw = { "AdamW" },
}

local function python(arguments)
  local pipe =
    assert(io.popen(('env -u LD_PRELOAD "%s" %s 2>&1; echo "exit $?"'):format(PYTHON, arguments)))
  local output = pipe:read("*a")
  pipe:close()
  return output:find("exit 0\n$") ~= nil, output
end

local has_pytorch = PYTHON ~= ""
  and python [[-c "import safetensors, importlib.util as u; assert u.find_spec('torch')"]]

local Model = nn.class("Model")

function Model:init()
  self.embedding, self.lstm, self.gru = nn.Embedding(5, 3), nn.LSTMCell(3, 4), nn.GRUCell(4, 4)
  -- stylua: ignore
  self.head = nn.Sequential {
    nn.Linear(4, 6, { bias = false }), nn.BatchNorm(6), nn.GELU(), nn.LayerNorm(6),
    nn.ReLU(), nn.Linear(6, 5), nn.Tanh(), nn.GELU { approximate = "tanh" }, nn.Linear(5, 3),
  }
  self.outputs = { nn.Sigmoid(), nn.Softmax(), nn.LogSoftmax() }
end

function Model:forward(tokens)
  local h, c, recurrent
  for t = 1, tokens:ncol() do
    h, c = self.lstm(self.embedding(tokens:col(t)), h, c)
    recurrent = self.gru(h, recurrent)
  end
  return self.head(recurrent)
end

local function differentiate(model, data)
  return lumat.grad(function()
    local logits = model(data.tokens + 1)
    local loss = nn.cross_entropy(logits, data.labels + 1)
      + nn.cross_entropy(logits, data.targets)
      + nn.bce_with_logits(logits, data.targets)
    for _, last in ipairs(model.outputs) do
      loss = loss + nn.mse(last(logits), data.targets)
    end
    return loss, logits
  end, model:parameters())
end

local function assert_alike(expected, actual)
  for name in pairs(actual) do
    assert(expected[name], name .. " is not among PyTorch's results")
  end
  for name, matrix in pairs(expected) do
    local is_alike, problem = pcall(suite.assert_matrix, matrix:totable(), actual[name], TOLERANCE)
    assert(is_alike, ("%s: %s"):format(name, tostring(problem)))
  end
end

local Convolution = nn.class("Convolution")

function Convolution:init()
  self.weight = nn.parameter(lumat.randn(16, 9), { shape = { 16, 1, 3, 3 } })
  self.bias = nn.parameter(lumat.randn(1, 16), { shape = { 16 } })
end

-- What exchange_foreign wrote.
local function assert_foreign_files_load(folder, convolution)
  local doubled = Convolution():load(folder:path("model.safetensors.index.json"))
  assert_alike(
    { weight = 2 * convolution.weight, bias = 2 * convolution.bias },
    doubled:parameters()
  )
  local narrow = lumat.open(folder:path("narrow.safetensors"))
  for _, name in ipairs { "float8_e4m3", "float8_e5m2" } do
    assert.equal(name, narrow:dtype(name))
    suite.assert_matrix(
      lumat.load(folder:path("wide.safetensors"))[name]:totable(),
      narrow:read(name)
    )
  end
end

gradients.in_double("PyTorch", function()
  if not has_pytorch then
    pending("needs LUMAT_TEST_PYTHON, with torch and safetensors")
    return
  end
  local folder = Folder.new()

  it(
    "loads lumat's checkpoint, agrees on outputs, gradients and steps, and is loaded back",
    function()
      local function path(name)
        return folder:path(name .. ".safetensors")
      end
      local model, convolution = Model(), Convolution()
      model:save(path("lumat"))
      convolution:save(path("convolution"))
      assert(python("spec/nn/pytorch.py " .. folder.root))
      assert_foreign_files_load(folder, convolution)
      local data = lumat.load(path("data"))

      local loss, results, logits = differentiate(model, data)
      results.loss, results.logits, results.eval = loss, logits, model:eval()(data.tokens + 1)
      assert_alike(lumat.load(path("one")), results)

      for name, variant in pairs(OPTIMIZERS) do
        model = Model():load(path("lumat"))
        local optimizer = nn[variant[1]](model:parameters(), variant[2])
        for _ = 1, STEPS do
          local _, grads = differentiate(model, data)
          nn.clip_grad_norm(grads, 0.5)
          optimizer:step(grads)
        end
        model:save(path("trained"))
        assert_alike(lumat.load(path(name)), (lumat.load(path("trained"))))
        assert_alike(Model():load(path(name)):parameters(), model:parameters())
      end
    end
  )
end)
