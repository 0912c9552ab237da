-- Checkpoints and optimizer files.
local Folder = require "spec.support.folder"
local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local function new_model()
  return nn.Sequential { nn.Linear(3, 4), nn.BatchNorm(4), nn.Dropout(0.25), nn.Linear(4, 2) }
end

local function values_of(model)
  local values = { running = model[2].running_var:totable() }
  for name, matrix in pairs(model:parameters()) do
    values[name] = matrix:totable()
  end
  return values
end

local function train(model, optimizer, first, last)
  for step = first, last do
    lumat.seed(step)
    local _, grads = lumat.grad(function()
      return nn.cross_entropy(model(lumat.randn(5, 3)), { 1, 2, 2, 1, 2 })
    end, model:parameters())
    optimizer:step(grads)
  end
end

gradients.in_double("a saved", function()
  local folder = Folder.new()

  for _, variant in ipairs {
    { "SGD", { lr = 0.1 } },
    { "SGD", { lr = 0.1 / 3, momentum = 0.9, nesterov = true } },
    { "Adam", { lr = 0.01, betas = { 0.8, 0.9 } } },
    { "AdamW", { weight_decay = 0.3 } },
  } do
    local name, settings = unpack(variant)
    it(("model and %s go on as if they had not stopped"):format(name), function()
      local model = new_model()
      local optimizer = nn[name](model:parameters(), settings)
      train(model, optimizer, 1, 3)
      model:save(folder:path("model"))
      optimizer:save(folder:path("optimizer"))
      train(model, optimizer, 4, 6)

      local resumed = new_model()
      local fresh = nn[name](resumed:parameters())
      resumed:load(folder:path("model"))
      train(resumed, fresh:load(folder:path("optimizer")), 4, 6)
      assert.are.same(values_of(model), values_of(resumed))
    end)
  end

  it("checkpoint has PyTorch's names and shapes, and a version", function()
    local path = folder:path("model.safetensors")
    new_model():save(path)
    local header = folder:read("model.safetensors")
    for name, shape in pairs {
      ["0.weight"] = "4,3",
      ["0.bias"] = "4",
      ["1.num_batches_tracked"] = "",
    } do
      assert.equal(shape, header:match('"' .. name .. '":{[^}]*"shape":%[(.-)%]'))
    end
    assert.are.same({ lumat = "checkpoint", version = "1" }, (select(3, lumat.load(path))))
  end)

  it("checkpoint that does not fit is refused whole, with every reason", function()
    local path, model = folder:path("model.safetensors"), new_model()
    new_model():save(path)
    local entries, before = lumat.load(path), values_of(model)
    entries.extra, entries["0.bias"], entries["3.weight"] = entries["0.bias"], nil, lumat.ones(4, 2)
    suite.assert_fails(function()
      model:load(entries)
    end, '"0.bias" is missing', '"extra" is surplus', '"3.weight" is a 4x2 matrix, but must be 2x4')
    assert.are.same(before, values_of(model))
  end)

  it("shared matrix has each of its names, and needs one", function()
    local path, layer = folder:path("tied.safetensors"), nn.Linear(1, 1, { bias = false })
    local model = nn.Sequential { layer, layer }
    model:save(path)
    assert.are.same({ "0.weight", "1.weight" }, (select(2, lumat.load(path))))
    model:load { ["1.weight"] = lumat.full(1, 1, 9, { dtype = "float", device = "cpu" }) }
    assert.equal(9, layer.weight:item())
  end)

  it("file of another kind, version, class or model is refused", function()
    local model, path = new_model(), folder:path("file.safetensors")
    local optimizer = nn.Adam(model:parameters(), { lr = 0.5 })
    local function refuses(loader, message)
      suite.assert_fails(function()
        loader:load(path)
      end, "files_spec.lua:", path, message)
    end
    refuses(model, "No such file")
    model:save(path)
    refuses(optimizer, 'of the kind "checkpoint", not "optimizer"')
    lumat.save(path, lumat.load(path), { metadata = { lumat = "checkpoint", version = "2" } })
    refuses(model, 'has the version "2"')
    nn.SGD(model:parameters()):save(path)
    refuses(optimizer, "holds the state of SGD")
    nn.Adam(nn.Linear(1, 1):parameters()):save(path)
    refuses(optimizer, '"0.bias.exp_avg" is missing')
    assert.equal(0.5, optimizer.lr)
  end)
end)
