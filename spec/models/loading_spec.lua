local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"
local tiny_whisper = require "spec.models.tiny_whisper"

local IDS = { 5, 80, 9 }

local function load(folder, weights)
  return models.load(folder, { device = "cpu", weights = weights })
end

local function negated(x)
  return -x
end

local function renaming(rename)
  return function(tensors, shapes)
    for _, entries in ipairs { tensors, shapes } do
      local renamed = {}
      for name, value in pairs(entries) do
        renamed[rename(name)], entries[name] = value, nil
      end
      for name, value in pairs(renamed) do
        entries[name] = value
      end
    end
  end
end

suite.on_cpu("models.load", function()
  local new_folder = tiny.scratch()
  local function write(family, opts)
    return tiny.write(new_folder(), family, opts)
  end
  local function assert_refused(folder, ...)
    suite.assert_fails(function()
      load(folder)
    end, "loading_spec.lua:", ...)
  end

  it("draws no random numbers, and gives a layer in evaluation mode", function()
    local folder = write("gpt2")
    lumat.seed(5)
    local expected = lumat.rand(1, 3):totable()
    lumat.seed(5)
    local model = load(folder .. "/")
    suite.assert_matrix(expected, lumat.rand(1, 3))
    suite.assert_matrix(model(IDS):totable(), model(IDS))
    assert.is_true((model:train()(IDS) - model:eval()(IDS)):abs():max() > 0.01)
  end)

  it("holds little more than the weights in 8 bits, also in a scope", function()
    local folder = write("llama", { config = { hidden_size = 128, num_hidden_layers = 16 } })
    local source = [[
      local lumat = require "lumat"
      local models = require "lumat.models"
      local model = lumat.scope(models.load, %q, { weights = "q8", device = "cpu" })
      local use = lumat.memory("cpu")
      print(use.peak / use.in_use, model { 1, 2 }:nrow())]]
    local ratio, rows = suite.output_of(source:format(folder)):match("(%S+)\t(%S+)")
    assert.equal("2", rows)
    assert.is_true(tonumber(ratio) < 1.1)
  end)

  it("keeps weights as they are stored, unless it is asked otherwise", function()
    local folder = write("gpt2", {
      edit = tiny.stored_as("bfloat16"),
    })
    local stored, floats = load(folder), load(folder, "float")
    assert.equal("bfloat16", stored.transformer.h[1].attn.c_attn.weight:dtype())
    assert.equal("half", load(folder, "q8").transformer.wte.weight:dtype())
    assert.equal("q8", load(folder, "q8").transformer.wpe.weight:dtype())
    assert.equal("float", stored.transformer.ln_f.weight:dtype())
    assert.equal("float", floats:parameters()["transformer.wte.weight"]:dtype())
    suite.assert_matrix(floats(IDS):totable(), stored(IDS), 1e-5)
  end)

  it("trains all weights of a file in 16 bits, unless they were asked to be compact", function()
    local folder = write("llama", { edit = tiny.stored_as("bfloat16") })
    local floats = load(folder, "float")
    local function names_of(layer)
      return require("lumat.check").sorted_keys(layer:parameters())
    end
    assert.same(names_of(floats), names_of(load(folder):train()))
    assert.same(names_of(floats), names_of(load(folder)))
    assert.equal(#names_of(floats), #names_of(nn.Sequential { load(folder) }))
    assert.equal("float", load(folder):train().lm_head.weight:dtype())
    assert.equal("double", load(folder):to { dtype = "double" }(IDS):dtype())
    assert.equal(5, #names_of(load(folder, "bfloat16"):train())) -- the norms
    assert.equal(5, #names_of(load(folder):compact("bfloat16"):train()))

    floats.lm_head.weight:fill(1 + 2 ^ -20)
    floats:save(folder .. "/tuned")
    assert.equal(1 + 2 ^ -20, load(folder):load(folder .. "/tuned").lm_head.weight:get(1, 1))
  end)

  it("refuses to round a weight to infinity", function()
    local folder = write("llama", {
      edit = function(tensors)
        tensors["lm_head.weight"]:set(7, 2, 7e4)
      end,
    })
    suite.assert_fails(function()
      load(folder, "half")
    end, "beyond 65,504")
    suite.assert_fails(function()
      load(folder):compact("half")
    end, "beyond 65,504")
  end)

  for family, embeddings in pairs {
    gpt2 = "transformer.wte.weight",
    llama = "model.embed_tokens.weight",
  } do
    it("uses the head that a tied file has, or that is put in, for " .. family, function()
      local function with_head(head_of, keeps_embeddings)
        return load(write(family, {
          config = { tie_word_embeddings = true },
          edit = function(tensors, shapes)
            tensors["lm_head.weight"] = head_of and head_of(tensors[embeddings])
            if not keeps_embeddings then
              tensors[embeddings], shapes[embeddings] = nil, nil
            end
          end,
        }))
      end
      local model = with_head(nil, true)
      local logits = model(IDS)
      suite.assert_matrix((-logits):totable(), with_head(negated, true)(IDS), 1e-6)
      suite.assert_matrix(logits:totable(), with_head(logits.clone, false)(IDS))
      assert.is_nil(with_head(logits.clone, true).lm_head)
      model.lm_head =
        nn.Sequential { nn.Linear(model:parameters()[embeddings]:ncol(), 3), nn.Tanh() }
      assert.equal(3, model(IDS):ncol())
    end)
  end

  it("refuses a tokenizer with more tokens than rows, unless a few were added", function()
    assert_refused(
      write("llama", { config = { vocab_size = 256 } }),
      "260 tokens, but the model has rows for 256"
    )
    local added =
      { ["tokenizer_config.json"] = { added_tokens_decoder = { ["260"] = { content = "<x>" } } } }
    local encoder = load(write("bert", { config = { vocab_size = 260 }, files = added }))
    assert.equal(1, encoder:embed("x"):nrow())
    suite.assert_fails(function()
      encoder:embed { "x", "a <x>" }
    end, 'entry 2 has the token "<x>"')
  end)

  it("gives Mistral no window for null, and transformers' default without the key", function()
    local config = { hidden_size = 16, intermediate_size = 12, num_hidden_layers = 1 }
    config.num_attention_heads = 8
    local folder = tiny.write(new_folder(), "mistral", { config = config })
    local function window()
      return models.load(folder).model.layers[1].self_attn.window
    end
    assert.equal(4096, window())
    local text = suite.read_file(folder .. "/config.json")
    tiny.write_file(folder, "config.json", (text:gsub("^{", '{ "sliding_window" : null,')))
    assert.is_nil(window())
  end)

  it("checks the tokenizer of any family", function()
    local folder, added = tiny_whisper.write(new_folder()), {}
    for id = 16, 150 do
      added[tostring(id)] = { content = ("<%d>"):format(id) }
    end
    tiny.write_file(folder, "tokenizer_config.json", { added_tokens_decoder = added })
    assert_refused(folder, "151 tokens, but the model has rows for 16")
  end)

  it("runs every call and every step in the precision that it is given", function()
    local autocast = require "lumat.autocast"
    local function settings_seen(folder, precision, use)
      local model, seen = models.load(folder, { device = "cpu", precision = precision }), {}
      local attention = lumat.attention
      function lumat.attention(...)
        seen[autocast.current() and "bfloat16" or "float"] = true
        return attention(...)
      end
      local succeeded, problem = pcall(use, model)
      lumat.attention = attention
      assert(succeeded, problem)
      assert.is_nil(autocast.current())
      return seen
    end
    local classifier = { architectures = { "BertForSequenceClassification" }, num_labels = 3 }
    local uses = {
      [write("bert", { config = classifier })] = function(model)
        assert.equal(1, select("#", model(IDS)))
        model:embed("x")
        model:classify("x")
      end,
      [write("llama", { files = { ["chat_template.jinja"] = tiny.CHATML } })] = function(model)
        local outside = autocast.current()
        for _ in model:generate("x", { max_tokens = 3 }) do
          assert.equal(outside, autocast.current())
        end
        model:chat({ { role = "user", content = "x" } }, { max_tokens = 3 })()
      end,
    }
    uses[tiny_whisper.write(new_folder())] = function(model)
      model:transcribe(tiny_whisper.sweep(999))
    end
    for folder, use in pairs(uses) do
      assert.same({ bfloat16 = true }, settings_seen(folder, "bfloat16", use))
    end
    local function shielded(model)
      lumat.autocast("bfloat16", model, IDS)
    end
    assert.same({ float = true }, settings_seen(write("gpt2"), "float", shielded))
    assert.same({ bfloat16 = true }, settings_seen(write("gpt2"), nil, shielded))
  end)

  it("takes -1 for a token that the model lacks", function()
    local model = load(write("llama", { config = { bos_token_id = -1, eos_token_id = { -1 } } }))
    assert.is_string(model:generate("x")())
    suite.assert_fails(function()
      model:generate("")
    end, "has no bos_token_id")
  end)

  it("takes the other names that files have, and passes over a head for pretraining", function()
    local old_bert = renaming(function(name)
      name = name:gsub("Norm%.weight", "Norm.gamma"):gsub("Norm%.bias", "Norm.beta")
      return name:find("^pooler") and name:gsub("pooler", "cls.predictions") or "bert." .. name
    end)
    local bare_gpt2 = renaming(function(name)
      return (name:gsub("^transformer%.", ""))
    end)
    for family, edit in pairs { bert = old_bert, gpt2 = bare_gpt2 } do
      suite.assert_matrix(
        load(write(family))(IDS):totable(),
        load(write(family, { edit = edit }))(IDS)
      )
    end
  end)

  it("reads shards, and takes ids without a tokenizer", function()
    local folder, map = write("bert"), {}
    local expected = load(folder)(IDS):totable()
    for name, tensor in pairs(lumat.load(folder .. "/model.safetensors")) do
      map[name] = name .. ".safetensors"
      lumat.save(folder .. "/" .. map[name], { [name] = tensor })
    end
    tiny.write_file(folder, "model.safetensors.index.json", { weight_map = map })
    assert(os.remove(folder .. "/model.safetensors") and os.remove(folder .. "/tokenizer.json"))
    suite.assert_matrix(expected, load(folder)(IDS))
    suite.assert_fails(function()
      load(folder):embed { "text" }
    end, "has no tokenizer.json")
  end)

  it("finds a name in LUMAT_MODELS, and otherwise shows how to fetch it", function()
    local home = tiny.write(new_folder("small"), "llama"):match("^(.*)/")
    local source = [[
      local models = require "lumat.models"
      print(models.load("small", { device = "cpu" }).folder, models.load("owner/small").folder)]]
    assert.equal(
      ("%s/small\t%s/small"):format(home, home),
      suite.output_of(source, { LUMAT_MODELS = home })
    )
    assert_refused("owner/absent", "there is no folder", "run: lumat fetch owner/absent")
    assert_refused(home .. "/small/config.json", "is a file; give the folder")
    assert_refused(home .. "/absent", "lumat fetch OWNER/NAME")
  end)

  it("refuses by name a setting that is not implemented, or is wrong", function()
    -- stylua: ignore
    for cause, case in pairs {
      ['model_type = "bart" is not implemented'] = { "bert", model_type = "bart" },
      ['"BertLMHeadModel" is not'] = { "bert", architectures = { "BertLMHeadModel" } },
      ['type = "relative_key" is not'] = { "bert", position_embedding_type = "relative_key" },
      ["is_decoder = true is not"] = { "bert", is_decoder = true },
      ['hidden_act = "mish" is not'] = { "llama", hidden_act = "mish" },
      ["is_causal = false is not"] = { "llama", is_causal = false },
      ["is_causal = true is not"] = { "bert", is_causal = true },
      ["transformers_weights = "] = { "gpt2", transformers_weights = "other.safetensors" },
      ["add_cross_attention = true"] = { "gpt2", add_cross_attention = true },
      ["quantization_config is not"] = { "llama", quantization_config = { bits = 4 } },
      ['rope_type = "yarn" is not'] = { "llama", rope_scaling = { rope_type = "yarn" } },
      ["factor is missing"] = { "llama", rope_parameters = { rope_type = "linear" } },
      ["partial_rotary_factor = 0.5"] = { "llama", partial_rotary_factor = 0.5 },
      ["a head has 3 columns"] = { "llama", head_dim = 3 },
      ["n_embd = 8 is no multiple of n_head = 3"] = { "gpt2", n_head = 3 },
      ["layer_norm_eps must be a number"] = { "bert", layer_norm_eps = "small" },
    } do
      local family = table.remove(case)
      assert_refused(write(family, { config = case }), "config.json: ", cause)
    end
  end)

  it("refuses weights that do not fit the settings, however large those are", function()
    local folder = write("gpt2")
    local config = suite.read_file(folder .. "/config.json")
    for cause, change in pairs {
      ['"transformer.h.1.attn.c_attn.bias" is surplus'] = { '"n_layer":2', '"n_layer":1' },
      ['"transformer.h.2.attn.c_attn.bias" is missing'] = { '"n_layer":2', '"n_layer":3' },
      ["n_layer must be a whole number from 1 to 1000"] = { '"n_layer":2', '"n_layer":1e9' },
      ["is a 300x8 matrix, but must be 1000000000000x8"] = { ":300", ":1e12" },
    } do
      tiny.write_file(folder, "config.json", (config:gsub(unpack(change))))
      assert_refused(folder, cause)
    end
  end)

  it("takes no memory for sizes that the weights do not have", function()
    local source = [[
      print(pcall(require("lumat.models").load, %q))
      print(require("lumat").memory("cpu").peak)]]
    for _, family in ipairs { "bert", "llama" } do
      local folder = write(family)
      local config = suite.read_file(folder .. "/config.json")
      config = config:gsub('"hidden_size":%d+', '"hidden_size":3840000,"head_dim":4')
      tiny.write_file(folder, "config.json", config)
      local output = suite.output_of(source:format(folder))
      suite.assert_contains(output, "but must be")
      assert.is_true(tonumber(output:match("%d+$")) < 1e6)
    end
  end)

  it("refuses a file of settings that is too large, before it reads it", function()
    local folder = write("llama")
    local file = assert(io.open(folder .. "/tokenizer_config.json", "wb"))
    assert(file:seek("set", 2 ^ 26) and file:write(" ") and file:close())
    assert_refused(folder, "tokenizer_config.json: the file may have 64 MB")
    tiny.write_file(folder, "tokenizer_config.json", ("["):rep(5e6))
    assert_refused(folder, "more than 4000000 commas and opening brackets")
  end)

  it("names a file that is broken or absent", function()
    for name, content in pairs {
      ["config.json"] = "[1]",
      ["tokenizer.json"] = "{",
      ["adapter_config.json"] = "{}",
      ["generation_config.json"] = '{"eos_token_id": "2"}',
      ["model.safetensors"] = "version https://git-lfs.github.com/spec/v1\n",
    } do
      local folder = write("llama")
      tiny.write_file(folder, name, content)
      assert_refused(folder, folder .. "/" .. name)
    end
    local folder = write("llama")
    assert(os.rename(folder .. "/model.safetensors", folder .. "/pytorch_model.bin"))
    assert_refused(folder, "has no model.safetensors", "save_pretrained")
    assert(os.remove(folder .. "/config.json"))
    assert_refused(folder, "config.json: No such file", "The families are bert, ")
    tiny.write_file(folder, "config.json", "{}")
    assert_refused(folder, "model_type is missing", "The families are bert, ")
  end)

  it("gives a model with the methods of its kind, and no others", function()
    local function kind_and_methods(model)
      local found = { model.kind }
      for name in ("cache chat classify embed encode generate transcribe"):gmatch("%S+") do
        found[#found + 1] = model[name] and name
      end
      return table.concat(found, " ")
    end
    local encoder = load(write("bert"))
    assert.equal("language cache chat generate", kind_and_methods(load(write("gpt2"))))
    assert.equal("encoder embed", kind_and_methods(encoder))
    encoder.classifier = nn.Linear(8, 2)
    assert.equal("classifier classify embed", kind_and_methods(encoder))
  end)

  it("names the mistake in a call", function()
    local encoder, llama = load(write("bert")), load(write("llama"))
    for cause, call in pairs {
      ["call methods with a colon"] = { encoder.embed, { "text" } },
      ['weights must be "float"'] = { models.load, llama.folder, { weights = "q3" } },
      ["Not a directory"] = { llama.save_pretrained, llama, llama.folder .. "/config.json/within" },
    } do
      suite.assert_fails(function()
        call[1](unpack(call, 2))
      end, cause)
    end
  end)
end)
