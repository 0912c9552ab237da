local json = require "lumat.json"
local lfs = require "lfs"
local models = require "lumat.models"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"
local tokenizer = require "lumat.tokenizer"

local IDS = { 5, 80, 9 }
local CLASSIFIER = { architectures = { "BertForSequenceClassification" }, num_labels = 3 }
local CLS_POOLING = {
  ["modules.json"] = tiny.modules("Pooling", "Normalize"),
  ["1_Pooling/config.json"] = { pooling_mode = "cls" },
}

local function load(folder)
  return models.load(folder, { device = "cpu" })
end

local function files_in(folder)
  local pipe = assert(io.popen(("cd '%s' && find . -mindepth 1 | LC_ALL=C sort"):format(folder)))
  local names = pipe:read("*a"):gsub("%./", ""):gsub("\n", " ")
  pipe:close()
  return names
end

suite.on_cpu("save_pretrained", function()
  local new_folder = tiny.scratch()
  local function write(family, opts)
    return tiny.write(new_folder(), family, opts)
  end
  local function saved_and_loaded(model, folder)
    folder = folder or new_folder()
    model:save_pretrained(folder)
    return load(folder)
  end

  it("writes onto the model's own folder, and keeps the values that it does not set", function()
    local folder = write("gpt2", { config = { torch_dtype = "bfloat16" } })
    local config = suite.read_file(folder .. "/config.json")
    tiny.write_file(folder, "config.json", '{"a": 1.0, "b": null, "c": [],' .. config:sub(2))
    local model = load(folder)
    model.transformer.h[2].mlp.c_fc.weight:row(1):fill(3)
    suite.assert_matrix(model(IDS):totable(), saved_and_loaded(model, folder)(IDS))
    config = suite.read_file(folder .. "/config.json"):gsub("%s", "")
    suite.assert_contains(config, '"a":1.0,', '"b":null', '"c":[]', '"torch_dtype":"float32"')
  end)

  it("saves a new classifier, with its labels or with numbered ones", function()
    for _, case in ipairs {
      { CLASSIFIER, { "spam", "ham" }, { "spam", "ham" } },
      { CLASSIFIER, nil, { "LABEL_0", "LABEL_1" } },
      { {}, { "spam", 'h"ä"m' }, { "spam", 'h"ä"m' } },
    } do
      local model = load(write("bert", { config = case[1] }))
      model.classifier, model.labels =
        nn.Linear(8, 2):to { device = "cpu" }, case[2] or model.labels
      local again = saved_and_loaded(model)
      assert.same(case[3], again.labels)
      suite.assert_matrix(model:classify("text"):totable(), again:classify("text"))
    end
  end)

  it("saves changed labels, and a changed context", function()
    local model = load(write("bert", { config = CLASSIFIER }))
    model.labels[2] = "maybe"
    assert.same({ "LABEL_0", "maybe", "LABEL_2" }, saved_and_loaded(model).labels)
    local limited = { files = { ["sentence_bert_config.json"] = { max_seq_length = 20 } } }
    local folders = { write("bert"), write("bert", limited), write("gpt2"), write("llama") }
    for _, folder in ipairs(folders) do
      model = load(folder)
      for _, context in ipairs { 100, 200 } do
        model.context = context
        model = saved_and_loaded(model)
        assert.equal(context, model.context)
      end
    end
  end)

  it("saves another tokenizer", function()
    local model = load(write("llama"))
    local added = { added_tokens_decoder = { ["260"] = { content = "<x>" } } }
    model.tokenizer =
      load(write("llama", { files = { ["tokenizer_config.json"] = added } })).tokenizer
    assert.same({ 261 }, saved_and_loaded(model).tokenizer:encode("<x>"))
  end)

  it("names no head that it does not save, and saves pooling wherever it lies", function()
    local modules = tiny.modules("Pooling")
    modules[2].path = "pool"
    local model = load(write("bert", {
      config = { architectures = { "BertForMaskedLM" } },
      files = { ["modules.json"] = modules, ["pool/config.json"] = { pooling_mode = "max" } },
    }))
    local folder = new_folder()
    model:save_pretrained(folder)
    assert.same({ "BertModel" }, json.read(folder .. "/config.json").architectures)
    suite.assert_matrix(model:embed("text"):totable(), load(folder):embed("text"))
  end)

  it("removes another model's files, and leaves the user's", function()
    local folder = write("bert", { files = CLS_POOLING })
    for name, content in pairs {
      ["model.safetensors.index.json"] = { weight_map = { a = "part-1", b = "../outside" } },
      ["part-1"] = "",
      ["../outside"] = "",
      ["pytorch_model.bin"] = "",
      ["vocab.txt"] = "",
      ["notes.txt"] = "mine",
    } do
      tiny.write_file(folder, name, content)
    end
    assert(os.execute(("chmod 600 '%s/model.safetensors'"):format(folder)))
    load(write("bert")):save_pretrained(folder)
    assert.equal("config.json model.safetensors notes.txt tokenizer.json ", files_in(folder))
    assert.equal("rw-------", lfs.attributes(folder .. "/model.safetensors", "permissions"))
    assert.equal("", suite.read_file(folder .. "/../outside"))

    local other = new_folder()
    tiny.write_file(other, "vocab.txt", "of no model")
    load(folder):save_pretrained(other)
    assert.equal("of no model", suite.read_file(other .. "/vocab.txt"))
  end)

  it("needs nothing of the folder that the model came from", function()
    local source = write("bert", { files = CLS_POOLING })
    local model = load(source)
    assert(os.rename(source, new_folder()))
    suite.assert_matrix(model:embed("text"):totable(), saved_and_loaded(model):embed("text"))
  end)

  it("leaves the old model or the new one, wherever the process ends", function()
    local script = [[
      local model, steps = require("lumat.models").load(%q, { device = "cpu" }), %d
      for _, name in ipairs { "rename", "remove" } do
        local act = os[name]
        os[name] = function(...)
          steps = steps - 1
          return steps < 0 and os.exit(0) or act(...)
        end
      end
      model:save_pretrained(%q)
      print("saved")]]
    local source = write("bert", { config = { hidden_size = 4 } })
    local new, outcomes = load(source), ""
    for steps = 0, math.huge do
      local folder = write("bert", { files = CLS_POOLING })
      local old = load(folder):embed("text")
      local output = suite.output_of(script:format(source, steps, folder))
      local found = load(folder):embed("text")
      outcomes = outcomes .. (found:ncol() == 8 and "old " or "new ")
      suite.assert_matrix((found:ncol() == 8 and old or new:embed("text")):totable(), found)
      new:save_pretrained(folder)
      assert.equal("config.json model.safetensors tokenizer.json ", files_in(folder))
      if output == "saved" then
        break
      end
    end
    assert.matches("^old new new ", outcomes)
  end)

  it("keeps the old model and the new weights if the folder could not describe them", function()
    for cause, change in pairs {
      ['"lm_head.bias" is surplus'] = function(model)
        model.lm_head = nn.Linear(8, tiny.VOCABULARY)
      end,
      ["transposed = true"] = function(model)
        model.transformer.h[1].attn.c_proj = nn.Linear(8, 8)
      end,
      ["its context is 301, but can be 300 at most"] = function(model)
        model.context = 301
      end,
      ["its tokenizer has no files"] = function(model)
        model.tokenizer = tokenizer.new { model = { type = "BPE" }, tokens = { "a" }, merges = {} }
      end,
    } do
      local folder = write("gpt2")
      local model = load(folder)
      local before = model(IDS):totable()
      change(model)
      suite.assert_fails(function()
        model:save_pretrained(folder)
      end, cause, "rescued.safetensors")
      suite.assert_matrix(before, load(folder)(IDS))
      model:load(folder .. "/rescued.safetensors")
    end
  end)

  -- Each folder there was written by commit cd3a15d, with the outputs that it gave.
  it("wrote folders in the first release that still load", function()
    for name, expected in pairs(json.read("spec/models/released/outputs.json")) do
      local model = load("spec/models/released/" .. name)
      for _, loaded in ipairs { model, saved_and_loaded(model) } do
        local rows = name == "bert" and loaded:embed("text") or loaded(IDS):cols(1, 4)
        suite.assert_matrix(expected.rows, rows, 1e-5)
        assert.equal(expected.context, loaded.context)
      end
    end
  end)
end)
