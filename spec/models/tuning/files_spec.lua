-- New heads and folders of adapters. peft_spec.lua has transformers and PEFT read and write them.
local check = require "lumat.check"
local json = require "lumat.json"
local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local LABELS, IDS = { "spam", "ham" }, { 105, 102, 109 }
local WIDE = { hidden_size = 32, num_hidden_layers = 1 }

local function with_random_adapters(model, opts)
  for _, parameter in pairs(nn.lora(model, opts):parameters()) do
    parameter:copy(
      0.2 * lumat.randn(parameter:nrow(), parameter:ncol(), { device = parameter:device() })
    )
  end
  return model
end

suite.on_each_device("a model's additions", function(device)
  local new_folder = tiny.scratch()

  it("are all that trains beside quantized weights, and load with their labels", function()
    local base, saved = tiny.write(new_folder(), "bert", { config = WIDE }), new_folder()
    local model = models.load(base, { device = device, weights = "q8", labels = LABELS })
    with_random_adapters(model, { targets = { "key" } }):save_adapter(saved)
    local again = models.load(base, { device = device, weights = "q8", adapter = saved })
    local key = "bert.encoder.layer.0.attention.self.key.lora_"
    local names = { key .. "A.weight", key .. "B.weight", "classifier.bias", "classifier.weight" }
    assert.same({ LABELS, names }, { again.labels, check.sorted_keys(again:parameters()) })
    suite.assert_matrix(model:classify("hi"):totable(), again:classify("hi"))
  end)

  it("fit a GGUF file as they fit its folder, whose rows are in another order", function()
    local base, saved = tiny.write(new_folder(), "llama", { config = WIDE }), new_folder()
    local path, merged = new_folder() .. ".gguf", new_folder() .. ".gguf"
    local model = models.load(base, { device = device })
    model:save_pretrained(path)
    with_random_adapters(model, { targets = { "q_proj", "k_proj" } }):save_adapter(saved)
    local expected, from_file =
      model(IDS):totable(), models.load(path, { device = device, adapter = saved })
    suite.assert_matrix(expected, from_file(IDS), 1e-4)
    from_file:save_adapter(saved)
    from_file:save_pretrained(merged)
    suite.assert_matrix(
      expected,
      models.load(base, { device = device, adapter = saved })(IDS),
      1e-4
    )
    suite.assert_matrix(expected, models.load(merged, { device = device })(IDS), 1e-4)
  end)
end)

suite.on_cpu("the options labels and adapter", function()
  local new_folder = tiny.scratch()

  local function assert_refused(folder, opts, ...)
    suite.assert_fails(function()
      models.load(folder, opts)
    end, "models.load: ", ...)
  end

  it("replace a classifier, and keep the body and its pooler", function()
    local config = { architectures = { "BertForSequenceClassification" }, num_labels = 3 }
    local folder = tiny.write(new_folder(), "bert", { config = config })
    local old, new = models.load(folder), models.load(folder, { labels = LABELS })
    assert.same({ "classifier", LABELS, 2 }, { new.kind, new.labels, new:classify("hi"):ncol() })
    suite.assert_matrix(old(IDS):totable(), new(IDS))
    suite.assert_matrix(old.bert.pooler.dense.weight:totable(), new.bert.pooler.dense.weight)
  end)

  it("give a model of images a classifier", function()
    local config = { hidden_size = 8, intermediate_size = 8, num_attention_heads = 2 }
    config.num_hidden_layers, config.image_size, config.patch_size = 1, 4, 2
    local files = { ["preprocessor_config.json"] = { size = 4 } }
    local folder, saved =
      tiny.write(new_folder(), "vit", { config = config, files = files }), new_folder()
    models.load(folder, { labels = LABELS }):save_pretrained(saved)
    local model = models.load(saved)
    assert.same(
      { LABELS, 2 },
      { model.labels, model:classify({ { lumat.rand(1, 48), { 4, 4 } } }):ncol() }
    )
  end)

  it("refuse labels that make no head", function()
    local folder = tiny.write(new_folder(), "bert")
    for _, labels in ipairs { {}, { "a", "a" }, { "a", 2 }, "a" } do
      assert_refused(folder, { labels = labels }, "labels must be a list of different names")
    end
    assert_refused(folder, { kind = "tagger" }, "it needs labels")
    assert_refused(
      tiny.write(new_folder(), "llama"),
      { labels = LABELS },
      "no classifier for Llama"
    )
  end)

  it("refuse an adapter that does not fit, or would compute otherwise in PEFT", function()
    local base, saved = tiny.write(new_folder(), "bert"), new_folder()
    with_random_adapters(models.load(base, { labels = LABELS })):save_adapter(saved)
    assert_refused(saved, {}, "this is an adapter")
    assert_refused(base, { adapter = base }, "adapter_config.json")
    assert_refused(base, { adapter = saved, labels = { "ham", "spam" } }, "its labels are")
    assert_refused(
      tiny.write(new_folder(), "bert", { config = { num_hidden_layers = 1 } }),
      { adapter = saved },
      "is surplus"
    )
    assert_refused(
      tiny.write(new_folder(), "bert", { config = { hidden_size = 4 } }),
      { adapter = saved },
      "but must be"
    )
    local text = suite.read_file(saved .. "/adapter_config.json")
    for key, value in pairs {
      use_dora = true,
      r = 4,
      peft_type = "IA3",
      rank_pattern = { query = 2 },
    } do
      suite.write_file(saved .. "/adapter_config.json", json.update(text, { [key] = value }))
      assert_refused(base, { adapter = saved }, "adapter_config.json: ", key)
    end
  end)

  it("save no adapter that is absent, and none over a model", function()
    local base = tiny.write(new_folder(), "llama")
    local model = models.load(base)
    suite.assert_fails(function()
      model:save_adapter(new_folder())
    end, "Llama:save_adapter: the model has no adapters")
    suite.assert_fails(function()
      nn.lora(model):save_adapter(base)
    end, "holds a model")
  end)
end)
