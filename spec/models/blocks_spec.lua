-- The blocks that families are built from. transformers_spec.lua checks those that lumat's own use.
local blocks = require "lumat.models.blocks"
local check = require "lumat.check"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local models = require "lumat.models"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"
local wrap_all = require "spec.models.wrap_all"

local CPU = { device = "cpu" }
local IDS = { 5, 80, 9, 200 }
local CLASSIFIER = { architectures = { "BertForSequenceClassification" }, num_labels = 3 }

suite.on_cpu("a model's blocks", function()
  local new_folder = tiny.scratch()
  local function load(family, config)
    return models.load(tiny.write(new_folder(), family, { config = config }), CPU)
  end

  for family, config in pairs { bert = CLASSIFIER, gpt2 = {}, llama = {} } do
    it("call every layer of " .. family .. " through wrappers, which rename nothing", function()
      local model, saved = load(family, config), new_folder()
      local function outputs(of)
        return of.classify and of:classify("text") or of(IDS, { last = true })
      end
      local expected, names = outputs(model):totable(), check.sorted_keys(model:parameters())
      local uncalled = wrap_all(model)
      suite.assert_matrix(expected, outputs(model), 1e-6)
      assert.same({}, uncalled)
      assert.same(names, check.sorted_keys(model:parameters()))
      model:save_pretrained(saved)
      suite.assert_matrix(expected, outputs(models.load(saved, CPU)), 1e-6)
    end)
  end

  it(
    "add the residual to a user's own sublayer, and keep `last` with a user's own layer",
    function()
      local model, silenced = load("llama"), load("llama")
      silenced.model.layers[1].mlp.down_proj.weight:fill(0)
      table.remove(silenced.model.layers)
      model.model.layers[1].mlp.forward = function(_, x)
        return x * 0
      end
      model.model.layers[2] = nn.Dropout(0)
      suite.assert_matrix(silenced(IDS):row(4):totable(), model(IDS, { last = true }), 1e-5)
    end
  )

  it("name a field that has lost its layer", function()
    local model = load("gpt2")
    model.transformer.h[2].ln_2 = nil
    suite.assert_fails(function()
      model(IDS)
    end, 'there is no layer "ln_2"', '"transformer.h.1" of GPT2')
  end)

  it("refuse a description that is misspelled or incomplete", function()
    local out = { "out", nn.Linear(1, 1) }
    for cause, call in pairs {
      ['unknown option "querry"'] = { blocks.Attention, { querry = out } },
      ["heads is missing"] = { blocks.Attention, { output = out } },
      ["give query, key and value"] = { blocks.Attention, { output = out, heads = 1 } },
      ["up must be a name and a layer"] = { blocks.FeedForward, { up = out[2] } },
      ["needs up, activation and down"] = { blocks.TransformerLayer, { attention = out } },
      ['the name "out" of'] = { blocks.FeedForward, { up = out, down = out } },
    } do
      suite.assert_fails(function()
        call[1](call[2])
      end, "blocks_spec.lua:", cause)
    end
  end)
end)

local Distances = nn.class("Distances")

function Distances:init()
  self.table = nn.Embedding(2, 3)
end

function Distances:forward()
  return self.table { 1, 2 }
end

-- It has the parts that lumat's own families lack.
local odd = { name = "Odd", architectures = { "OddModel" }, config = {} }

function odd.build(_, folder)
  local attention = blocks.Attention {
    query_key_value = { "qkv", nn.Linear(8, 16) },
    query_norm = { "q_norm", nn.RMSNorm(4) },
    key_norm = { "k_norm", nn.RMSNorm(4) },
    output = { "out", nn.Linear(8, 8) },
    heads = 2,
    kv_heads = 1,
    window = 2,
  }
  local layer = blocks.TransformerLayer {
    attention = { "half.0", attention },
    attention_output = { "norm1", nn.RMSNorm(8) },
    gate_up = { "half.1.gate_up", nn.Linear(8, 12) },
    activation = lumat.relu,
    down = { "half.1.down", nn.Linear(6, 8) },
    feed_forward_output = { "norm2", nn.RMSNorm(8) },
  }
  return blocks.Encoder(folder, {
    context = 9,
    token_embeddings = { "words", nn.Embedding(tiny.VOCABULARY, 8) },
    embedding_scale = 3,
    position_embeddings = { "places", nn.Embedding(11, 8) },
    position_offset = 2,
    position_bias = { "distances", Distances() },
    layers = { "layers", { layer } },
    pooler_mode = "mean",
    pooler = { "dense", nn.Linear(8, 8) },
    pooler_activation = lumat.relu,
    pooler_norm = { "norm", nn.LayerNorm(8) },
    classifier = { "classifier", nn.Linear(8, 2) },
    labels = folder:labels(),
  })
end

suite.on_cpu("models.register", function()
  local new_folder = tiny.scratch()

  local function write_odd()
    local root = tiny.write(new_folder(), "bert", { config = { model_type = "odd" } })
    local model = odd.build({}, require("lumat.models.loading.folder").new("spec", root))
    for _, entry in ipairs(members.entries(model:to(CPU))) do
      entry.matrix:copy(lumat.randn(entry.matrix:nrow(), entry.matrix:ncol(), CPU))
    end
    model:save(root .. "/model.safetensors")
    return root
  end

  it("adds a family, whose parts act in the order of their roles", function()
    local root = write_odd()
    suite.assert_fails(function()
      models.load(root)
    end, '"odd" is not implemented. The families are bert, ')
    models.register("odd", odd)
    local model = models.load(root, CPU)
    local layer = model.layers[1]
    local attention, mlp = unpack(layer.half)

    local x = model.words(model.tokenizer:encode("xyz")) * 3 + model.places { 3, 4, 5 }
    local qkv, heads = attention.qkv(x), {}
    for k = 1, 2 do
      local q, keys =
        attention.q_norm(qkv:cols(4 * k - 3, 4 * k)), attention.k_norm(qkv:cols(9, 12))
      local before, own, after = unpack(model.distances():totable()[k])
      local bias =
        { { own, after, -math.huge }, { before, own, after }, { -math.huge, before, own } }
      heads[k] = (q * keys:trans() / 2 + lumat.matrix(bias, CPU)):softmax() * qkv:cols(13, 16)
    end
    x = x + layer.norm1(attention.out(lumat.concat_cols(heads)))
    local both = mlp.gate_up(x)
    x = x + layer.norm2(mlp.down(lumat.mul_elem(both:cols(1, 6):relu(), both:cols(7, 12))))
    local expected = model.classifier(model.norm(model.dense(x:colmean()):relu())):totable()
    suite.assert_matrix(expected, model:classify("xyz"), 1e-4)
    assert.is_not_nil(model:parameters()["layers.0.half.1.down.weight"])

    model:save_pretrained(root)
    suite.assert_matrix(expected, models.load(root, CPU):classify("xyz"), 1e-4)
  end)

  it("refuses what is no family", function()
    local function load_family(build)
      models.register(
        "unbuilt",
        { name = "Bad", architectures = { "X" }, config = {}, build = build }
      )
      models.load(tiny.write(new_folder(), "bert", { config = { model_type = "unbuilt" } }))
    end
    for cause, call in pairs {
      ["the family must be a table"] = { models.register, "odd", odd.build },
      ["build is missing"] = { load_family },
      ["what the family Bad builds must be a model"] = {
        load_family,
        function()
          return nn.ReLU()
        end,
      },
    } do
      suite.assert_fails(function()
        call[1](unpack(call, 2))
      end, cause)
    end
  end)
end)
