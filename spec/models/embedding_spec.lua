local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

suite.on_cpu("embed", function()
  local new_folder = tiny.scratch()
  local function load(files, config)
    return models.load(
      tiny.write(new_folder(), "bert", { files = files, config = config }),
      { device = "cpu" }
    )
  end
  local function pooled(config, ...)
    return load {
      ["modules.json"] = tiny.modules("Pooling", ...),
      ["1_Pooling/config.json"] = config,
    }
  end
  local function assert_pools(model, pool)
    local texts, rows = { "one", "and two", "3" }, {}
    for k, text in ipairs(texts) do
      rows[k] = pool(model(model.tokenizer:encode(text))):totable()[1]
    end
    suite.assert_matrix(rows, model:embed(texts), 1e-5)
    assert.same({ 0, #rows[1] }, { model:embed({}):shape() })
  end

  it("takes the mean unless the folder says otherwise", function()
    assert_pools(load(), lumat.colmean)
  end)

  it("has a call that gives only the first row of each sequence", function()
    local model, ids = load(), { 5, 6, 7, 8 }
    local all = model(ids, { 3, 1 })
    suite.assert_matrix(
      all:take_rows({ 1, 4 }):totable(),
      model(ids, { 3, 1 }, { cls = true }),
      1e-5
    )
    suite.assert_fails(function()
      model(ids, { 0, 4 }, { cls = true })
    end, "sequence 1 is empty, so it has no first id")
  end)

  it("joins the modes that the folder sets, and normalizes", function()
    local config = {}
    for mode in ("cls_token max_tokens mean_tokens mean_sqrt_len_tokens lasttoken"):gmatch("%S+") do
      config["pooling_mode_" .. mode] = true
    end
    assert_pools(pooled(config, "Normalize"), function(x)
      local root_mean = x:colsum() / math.sqrt(x:nrow())
      local all =
        lumat.concat_cols { x:row(1), x:colmax(), x:colmean(), root_mean, x:row(x:nrow()) }
      return all / all:norm()
    end)
    assert_pools(pooled { pooling_mode = "max" }, lumat.colmax)
  end)

  -- As sentence-transformers 6.3 reads them.
  it("takes only the modes that the folder names, in the order of a list", function()
    assert_pools(pooled { pooling_mode_cls_token = true }, function(x)
      return x:row(1)
    end)
    assert_pools(pooled { pooling_mode_mean_tokens = false }, lumat.colmean)
    assert_pools(pooled { pooling_mode = { "max", "cls" } }, function(x)
      return lumat.concat_cols { x:colmax(), x:row(1) }
    end)
  end)

  it("keeps truncate_dim columns after normalizing, and takes an empty default prompt", function()
    for _, config in ipairs {
      { truncate_dim = 3 },
      { default_prompt_name = "document", prompts = { document = "", query = "q: " } },
    } do
      local model = load {
        ["modules.json"] = tiny.modules("Pooling", "Normalize"),
        ["1_Pooling/config.json"] = {},
        ["config_sentence_transformers.json"] = config,
      }
      assert_pools(model, function(x)
        return (x:colmean() / x:colmean():norm()):cols(1, config.truncate_dim or 8)
      end)
    end
  end)

  it("puts the folder's prompt before each text, and pools it unless told not to", function()
    local function prompted(pooling)
      local config = { prompts = { query = "q: ", passage = "p", marked = "<|end|>" } }
      config.default_prompt_name = "query"
      return load {
        ["modules.json"] = tiny.modules("Pooling"),
        ["1_Pooling/config.json"] = pooling,
        ["config_sentence_transformers.json"] = config,
      }
    end
    local model, plain = prompted {}, load()
    local function assert_embeds(text, opts)
      local expected = plain:embed({ text, { text, "2" } }, { special = (opts or {}).special })
      suite.assert_matrix(expected:totable(), model:embed({ "one", { "one", "2" } }, opts), 1e-6)
    end
    assert_embeds("q: one")
    assert_embeds("pone", { prompt_name = "passage" })
    assert_embeds("one", { prompt = "" })
    assert_embeds("<|end|>one", { prompt_name = "marked", special = true })
    suite.assert_fails(function()
      model:embed("one", { prompt_name = "marked" })
    end, "needs special = true")

    model.prompts.query = "new "
    model:save_pretrained(model.folder)
    model = models.load(model.folder, { device = "cpu" })
    assert_embeds("new one")

    local rows = {}
    for k, text in ipairs { "q: one", "q: and two" } do
      rows[k] = plain(plain.tokenizer:encode(text)):rows(4):colmean():totable()[1]
    end
    suite.assert_matrix(rows, prompted({ include_prompt = false }):embed { "one", "and two" }, 1e-5)
  end)

  it("applies Dense modules, which train and are saved in their own folders", function()
    local cpu, identity = { device = "cpu" }, "torch.nn.modules.linear.Identity"
    local root = tiny.write(new_folder(), "bert", {
      files = {
        ["modules.json"] = tiny.modules("Pooling", "Dense", "Dense", "Normalize"),
        ["1_Pooling/config.json"] = {},
        ["2_Dense/config.json"] = { in_features = 8, out_features = 5 },
        ["3_Dense/config.json"] = {
          in_features = 5,
          out_features = 4,
          bias = false,
          activation_function = identity,
        },
      },
    })
    local first, bias, second =
      lumat.randn(5, 8, cpu), lumat.randn(1, 5, cpu), lumat.randn(4, 5, cpu)
    lumat.save(
      root .. "/2_Dense/model.safetensors",
      { ["linear.weight"] = first, ["linear.bias"] = bias }
    )
    suite.assert_fails(function()
      models.load(root)
    end, "3_Dense/model.safetensors: No such file")
    lumat.save(root .. "/3_Dense/model.safetensors", { ["linear.weight"] = second })
    local model = models.load(root, cpu)
    assert_pools(model, function(x)
      local y = lumat.linear(lumat.linear(x:colmean(), first, bias):tanh(), second)
      return y / y:norm()
    end)

    local saved = new_folder()
    model:parameters()["dense_modules.0.linear.bias"]:fill(1)
    model.dense_modules[2].linear = nn.Linear(5, 3):to(cpu)
    model:save_pretrained(saved)
    suite.assert_matrix(model:embed("one"):totable(), models.load(saved, cpu):embed("one"))
    suite.assert_matrix(1, lumat.load(saved .. "/2_Dense/model.safetensors")["linear.bias"])
    assert.same(
      lumat.open(root .. "/model.safetensors"):names(),
      lumat.open(saved .. "/model.safetensors"):names()
    )

    model.dense_modules[2] = nn.ReLU()
    suite.assert_fails(function()
      model:save_pretrained(saved)
    end, "dense_modules[2] is no Dense module", "rescued.safetensors")
    suite.assert_matrix(
      1,
      lumat.load(saved .. "/rescued.safetensors")["dense_modules.0.linear.bias"]
    )
  end)

  it("refuses a text beyond the context, with its place and length", function()
    local model = load(nil, { architectures = { "BertForSequenceClassification" }, num_labels = 3 })
    local fitting = ("x"):rep(300)
    for _, method in ipairs { "embed", "classify" } do
      assert.equal(1, model[method](model, fitting):nrow())
      for _, entry in ipairs { fitting .. "yz", { fitting, "yz" } } do
        suite.assert_fails(
          function()
            model[method](model, { "short", entry })
          end,
          "entry 2 has 302 tokens, but the model's context is 300",
          "truncate = true",
          "full_context"
        )
      end
    end
  end)

  it("reads only the start of a huge text", function()
    local source = [[
      local model = require("lumat.models").load(%q, { device = "cpu" })
      local function peak()
        return tonumber(io.open("/proc/self/status"):read("*a"):match("VmHWM:%%s*(%%d+)")) * 1024
      end
      local text = ("ab "):rep(2 ^ 21)
      local before = peak()
      print(select(2, pcall(model.embed, model, text)))
      print(peak() - before < 4 * #text)
      local cut = model:embed(text, { truncate = true }) - model:embed(text:sub(1, 450))
      print(cut:abs():max())]]
    local output = suite.output_of(source:format(load().folder))
    suite.assert_contains(output, "entry 1 has at least 16684 tokens", "\ntrue\n0")
  end)

  it("takes text for a special token only on request", function()
    local model = load()
    suite.assert_matrix(model({ tiny.END }):totable(), model:embed("<|end|>", { special = true }))
  end)

  it("cuts texts on request where the folder says, and at the last position at most", function()
    for length, files in pairs {
      [5] = { ["sentence_bert_config.json"] = { max_seq_length = 5 } },
      [6] = { ["sentence_roberta_config.json"] = { max_seq_length = 6 } },
      [8] = { ["tokenizer_config.json"] = { max_len = 8 } },
      [7] = { ["tokenizer_config.json"] = { model_max_length = 7 } },
      [300] = { ["tokenizer_config.json"] = { model_max_length = 1e30 } },
    } do
      local model = load(files)
      assert.equal(length, model.context)
      local expected = model(model.tokenizer:encode(("x"):rep(length))):colmean()
      suite.assert_matrix(
        expected:totable(),
        model:embed(("x"):rep(length) .. "yz", { truncate = true }),
        1e-5
      )
    end
  end)

  it("keeps the order of texts that need several batches, and leaves only its result", function()
    local model, texts = load(), {}
    for k = 1, 40 do
      texts[k] = tostring(k):rep(k)
    end
    collectgarbage()
    collectgarbage()
    local before = lumat.memory("cpu").in_use
    local vectors = model:embed(texts)
    assert.is_true(lumat.memory("cpu").in_use - before < 1.2 * 40 * 8 * 4)
    for k, text in ipairs(texts) do
      suite.assert_matrix(model:embed(text):totable(), vectors:row(k), 1e-5)
    end
  end)

  it("has gradients", function()
    local model = pooled({}, "Normalize"):to { dtype = "double" }
    local params = { model:parameters()["encoder.layer.0.attention.self.query.bias"] }
    require("spec.support.gradients").assert_right(function()
      return model:embed { "one", "and two" }
    end, params)
  end)

  it("refuses by name what is not implemented, and what is no text", function()
    local model = load()
    for cause, call in pairs {
      ["weightedmean_tokens = true"] = { pooled, { pooling_mode_weightedmean_tokens = true } },
      ['"sentence_transformers.models.Dense" as module 4'] = { pooled, {}, "Normalize", "Dense" },
      ["do_lower_case = true"] = {
        load,
        { ["sentence_bert_config.json"] = { do_lower_case = true } },
      },
      ['no prompt "query", but none'] = { model.embed, model, "a", { prompt_name = "query" } },
      ["not both"] = { model.embed, model, "a", { prompt = "", prompt_name = "query" } },
      ["tokenizer_args is not"] = {
        load,
        { ["sentence_bert_config.json"] = { tokenizer_args = { do_lower_case = true } } },
      },
      ["path must be a folder within"] = {
        load,
        { ["modules.json"] = { tiny.modules()[1], { type = "Pooling", path = "../1" } } },
      },
      ["entry 2 must be a text or a pair"] = { model.embed, model, { "one", 7 } },
      ["texts must be"] = { model.embed, model, { text = "one" } },
      ["entry 1 has no tokens"] = { model.embed, model, { "" } },
      ["there are 2 ids, but 1 types"] = { model, { 1, 2 }, { types = { 1 } } },
    } do
      suite.assert_fails(function()
        call[1](unpack(call, 2))
      end, cause)
    end
  end)

  it("has a classifier's labels beside it", function()
    local id2label = { ["0"] = "no", ["1"] = "maybe", ["2"] = "yes" }
    local model =
      load(nil, { architectures = { "BertForSequenceClassification" }, id2label = id2label })
    assert.same({ "no", "maybe", "yes" }, model.labels)
  end)
end)
