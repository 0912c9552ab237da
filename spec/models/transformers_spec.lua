-- Tiny random models and published ones, here and in transformers. Python starts once: each case
-- first does lumat's part, and returns a job for Python and a check of its result.
local audio = require "lumat.audio"
local conversations = require "spec.jinja.conversations"
local json = require "lumat.json"
local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local pretrained = require "spec.support.pretrained"
local python = require "spec.support.python"
local render = require "spec.jinja.render"
local settings = require "lumat.models.loading.settings"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"
local tiny_whisper = require "spec.models.tiny_whisper"

local CPU = { device = "cpu", weights = "float" }
local RATE = 0.5

local LLAMA3 = { rope_type = "llama3", factor = 8, low_freq_factor = 1, high_freq_factor = 4 }
LLAMA3.original_max_position_embeddings = 64

-- stylua: ignore
local VARIANTS = {
  BERT = { "bert", "BertModel", { hidden_act = "gelu_new", layer_norm_eps = 0.01 } },
  ["BERT's classifier"] = { "bert", "BertForSequenceClassification", { num_labels = 3 } },
  ["GPT-2"] = { "gpt2", "GPT2LMHeadModel", {} },
  ["GPT-2 with other settings"] = { "gpt2", "GPT2LMHeadModel", {
    n_inner = 5, activation_function = "relu", layer_norm_epsilon = 0.01,
    scale_attn_weights = false, scale_attn_by_inverse_layer_idx = true,
    tie_word_embeddings = false } },
  ["GPT-2 with its sizes' other names"] = { "gpt2", "GPT2LMHeadModel", {
    num_attention_heads = 4 } },
  ["Llama with an empty rope_scaling"] = { "llama", "LlamaForCausalLM", {
    rope_scaling = {}, rope_parameters = { rope_type = "linear", factor = 3, rope_theta = 20 } } },
  Llama = { "llama", "LlamaForCausalLM", { rope_scaling = { type = "linear", factor = 2.5 } } },
  ["Llama 3"] = { "llama", "LlamaForCausalLM", {
    num_key_value_heads = 2, head_dim = 8, tie_word_embeddings = true, rope_theta = 500,
    rope_scaling = LLAMA3 } },
  ["Llama with biases"] = { "llama", "LlamaForCausalLM", {
    attention_bias = true, mlp_bias = true, rms_norm_eps = 0.01, num_key_value_heads = 1,
    rope_parameters = { rope_type = "default", rope_theta = 30.5 } } },
}

local cases = {}

for title, variant in pairs(VARIANTS) do
  local family, class, config = unpack(variant)
  config.architectures = { class }
  local function prepare(new_folder)
    local folder, saved = tiny.write(new_folder(), family, { config = config }), new_folder()
    local model, opts = models.load(folder, CPU), { lengths = { 5, 2 } }
    local job = { task = "tune", class = class, folder = folder, saved = saved, rate = RATE }
    job.sequences = { { 105, 102, 109, 109, 112 }, { 122, 112 } }
    if family == "bert" then
      job.types, opts.types = { { 1, 1, 1, 2, 2 }, { 1, 1 } }, { 1, 1, 1, 2, 2, 1, 1 }
    end
    local function outputs()
      return model.labels and model:classify { { "hel", "lo" }, "yo" }
        or model({ 105, 102, 109, 109, 112, 122, 112 }, opts)
    end
    local _, grads, before = lumat.grad(function()
      local values = outputs()
      return values:sin():allmean(), values
    end, model:parameters())
    nn.SGD(model:parameters(), { lr = RATE }):step(grads)
    model:save_pretrained(saved)
    return job,
      function(result)
        suite.assert_matrix(result.before, before, 1e-5)
        suite.assert_matrix(result.after, outputs(), 2e-5)
        suite.assert_matrix(result.saved, outputs(), 1e-5)
        assert.is_true((outputs() - before):abs():max() > 0.01)
      end
  end
  cases[title .. " gives its outputs, learns as it does, and is saved for it"] = { prepare }
end

local function new_head(size, count)
  return nn.Linear(size, count, { bias = false }):to { device = "cpu" }
end

-- The class to load it with afterwards, the folder, and what to change before saving.
-- stylua: ignore
local CHANGES = {
  ["a classifier for a masked-LM checkpoint"] = { "BertForSequenceClassification", "bert",
    { architectures = { "BertForMaskedLM" } }, function(model)
      model.classifier, model.labels = nn.Linear(8, 2):to { device = "cpu" }, { "ham", "spam" }
    end },
  ["a classifier of one score"] = { "BertForSequenceClassification", "bert",
    { architectures = { "BertForSequenceClassification" }, num_labels = 3,
      problem_type = "single_label_classification" }, function(model)
      model.classifier, model.labels = nn.Linear(8, 1):to { device = "cpu" }, { "score" }
    end },
  ["GPT-2's own head and a shorter context"] = { "GPT2LMHeadModel", "gpt2", {}, function(model)
    model.lm_head, model.context = new_head(8, tiny.VOCABULARY), 50
  end },
  ["a Llama with fewer layers and more tokens"] = { "LlamaForCausalLM", "llama",
    { tie_word_embeddings = true }, function(model)
      table.remove(model.model.layers, 1)
      model.model.embed_tokens = nn.Embedding(270, 16):to { device = "cpu" }
    end },
}

for title, case in pairs(CHANGES) do
  local class, family, config, change = unpack(case)
  local function prepare(new_folder)
    local folder =
      tiny.write(new_folder(), family, { config = config, edit = tiny.stored_as("half") })
    local model, saved = models.load(folder, { device = "cpu" }), new_folder()
    change(model)
    model:save_pretrained(saved)
    local function outputs(of)
      return of.labels and of:classify("yo") or of { 122, 112 }
    end
    return { task = "run", class = class, folder = saved, sequences = { { 122, 112 } } }, function(
      result
    )
      suite.assert_matrix(result.rows, outputs(model), 1e-5)
      suite.assert_matrix(result.rows, outputs(models.load(saved, CPU)), 1e-5)
      assert.same(model.labels, model.labels and result.labels)
    end
  end
  cases[title .. " is saved for it"] = { prepare }
end

cases["a small Whisper gives its features, logits and text, also changed and saved"] = {
  function(new_folder)
    local defaults = { language = "french", task = "translate", max_length = 5 }
    local changed, saved =
      models.load(tiny_whisper.write(new_folder(), defaults), CPU), new_folder()
    table.remove(changed.model.decoder.layers)
    changed.proj_out = new_head(tiny_whisper.SIZE, 16)
    changed.model.encoder.conv1.bias:fill(0.5)
    changed:save_pretrained(saved)

    local model = models.load(tiny_whisper.write(new_folder()), CPU)
    local samples, logits_of = tiny_whisper.sweep(12345), tiny_whisper.logits_of
    local job = { task = "transcribe", class = "WhisperForConditionalGeneration", saved = saved }
    job.folder, job.samples, job.ids = model.folder, samples:totable()[1], tiny_whisper.IDS
    local function check(expected)
      local silence = lumat.zeros(1, 16000 - 12345, { device = "cpu" })
      local padded, tokenizer = lumat.concat_cols { samples, silence }, model.tokenizer
      suite.assert_matrix(expected.mel80, audio.log_mel(padded), 1e-4)
      suite.assert_matrix(expected.mel128, audio.log_mel(padded, { bins = 128 }), 1e-4)
      suite.assert_matrix(expected.logits, logits_of(model, samples), 1e-4)
      local language = ({ [10] = "en", [11] = "fr" })[expected.language]
      assert.equal(language, (model:detect_language(samples)))
      assert.same({ tokenizer:decode(expected.detected), language }, { model:transcribe(samples) })
      local translated = model:transcribe(samples, { language = "fr", task = "translate" })
      assert.equal(tokenizer:decode(expected.translated), translated)
      for _, same in ipairs { changed, models.load(saved, CPU) } do
        suite.assert_matrix(expected.saved_logits, logits_of(same, samples), 1e-4)
        assert.same({ tokenizer:decode(expected.saved_ids), "fr" }, { same:transcribe(samples) })
      end
    end
    return job, check
  end,
}

cases["a changed whisper-tiny is saved for it"] = {
  function(new_folder)
    local model, saved = models.load("whisper-tiny", CPU), new_folder()
    model.model.decoder.layer_norm.bias:fill(0.5)
    model:save_pretrained(saved)
    local samples = (lumat.arange(1, 8000, { device = "cpu" }) / 8):sin() / 4
    local job =
      { task = "speech_logits", class = "WhisperForConditionalGeneration", folder = saved }
    job.samples, job.ids = samples:totable()[1], { 50259, 50260 }
    return job,
      function(rows)
        for _, whisper in ipairs { model, models.load(saved, CPU) } do
          suite.assert_matrix(
            rows,
            whisper(job.ids, { memory = whisper:encode(samples) }):cols(1, 50),
            1e-3
          )
        end
      end
  end,
  needs = "whisper-tiny",
}

cases["a folder's repetition_penalty gives its text"] = {
  function(new_folder)
    local files = { ["generation_config.json"] = { repetition_penalty = 1.5, max_new_tokens = 40 } }
    local folder =
      tiny.write(new_folder(), "llama", { files = files, config = { vocab_size = 260 } })
    local function text_of(opts)
      local pieces = {}
      for piece in models.load(folder, CPU):generate("once", opts) do
        pieces[#pieces + 1] = piece
      end
      return table.concat(pieces)
    end
    local job = { task = "generate", class = "LlamaForCausalLM", folder = folder, text = "once" }
    return job,
      function(text)
        assert.equal(text, text_of {})
        assert.not_equal(text, text_of { repetition_penalty = 1 })
      end
  end,
}

for title, case in pairs(require "spec.tokenizer.folder_cases") do
  cases[title] = case
end

-- A new version of transformers may fail this: give its new keys rules.
for _, family in ipairs { "bert", "gpt2", "llama" } do
  local function prepare(new_folder)
    local folder = tiny.write(new_folder(), family, { files = { ["tokenizer_config.json"] = {} } })
    local choose, has_rule = settings.choose, {}
    function settings.choose(values, rules)
      for key, rule in pairs(settings.flattened(rules)) do
        has_rule[key], has_rule[rule.alias or key] = true, true
      end
      return choose(values, rules)
    end
    local is_loaded, problem = pcall(models.load, folder, CPU)
    settings.choose = choose
    assert(is_loaded, problem)
    return { task = "keys", family = family }, function(keys)
      local without_rule = {}
      for _, key in ipairs(keys) do
        without_rule[#without_rule + 1] = not has_rule[key] and key or nil
      end
      assert.is_true(#keys > 30)
      assert.same({}, without_rule)
    end
  end
  cases[("each key that it declares for %s has a rule"):format(family)] = { prepare }
end

for style, template in pairs(conversations.templates) do
  local function prepare(new_folder)
    local folder = tiny.write(new_folder(), "llama", { files = conversations.files(template) })
    local model, calls = models.load(folder, CPU), {}
    for _, messages in ipairs(conversations.all) do
      local variables = { add_generation_prompt = false, today = "now" }
      local ordered = render("{{ m | tojson }}", { m = messages }).bytes -- in lumat's order of keys
      for _, opts in ipairs { { variables = variables }, { tools = conversations.TOOLS } } do
        calls[#calls + 1] = { messages = messages, ordered = ordered, opts = opts }
      end
    end
    return { task = "chat", folder = folder, calls = calls }, function(results)
      assert.is_table(results[2])
      for k, call in ipairs(calls) do
        local succeeded, ids = pcall(model.chat_ids, model, call.messages, call.opts)
        assert.same(results[k], succeeded and ids, ("call %d: %s"):format(k, ids))
      end
    end
  end
  cases[("a chat template like %s's gives its ids"):format(style)] = { prepare }
end

cases["a pair has no types if the tokenizer gives none"] = {
  function(new_folder)
    local config =
      { tokenizer_class = "PreTrainedTokenizerFast", model_input_names = { "input_ids" } }
    local class, texts = "BertForSequenceClassification", { { "a", "pair" } }
    local folder = tiny.write(new_folder(), "bert", {
      config = { architectures = { class }, num_labels = 3 },
      files = { ["tokenizer_config.json"] = config },
    })
    return { task = "classify", class = class, folder = folder, texts = texts }, function(rows)
      suite.assert_matrix(rows, models.load(folder, CPU):classify(texts), 1e-5)
    end
  end,
}

local function with_texts(name, task, class, texts, tolerance)
  local function prepare()
    local job = { task = task, class = class, folder = pretrained.path(name), texts = texts }
    return job,
      function(rows)
        local model = models.load(name, CPU)
        suite.assert_matrix(rows, model[task](model, texts, { truncate = true }), tolerance)
      end
  end
  cases[("%s gives its result of %s"):format(name, task)] = { prepare, needs = name }
end

with_texts(
  "all-MiniLM-L6-v2",
  "embed",
  "BertModel",
  { "Grüße aus 東京", "", ("A cat. "):rep(99) },
  1e-5
)
with_texts("ms-marco-MiniLM-L6-v2", "classify", "BertForSequenceClassification", {
  { "Who purrs?", "Cats purr." },
  { "Who purrs?", "Shares fell on Monday." },
}, 1e-5)

local CLASSES = { gpt2 = "GPT2LMHeadModel", ["SmolLM2-135M-Instruct"] = "LlamaForCausalLM" }
for name, class in pairs(CLASSES) do
  local function prepare()
    local job = { task = "generate", class = class, folder = pretrained.path(name) }
    job.text, job.count = "Once upon a time,", 8
    return job,
      function(text)
        local pieces = {}
        for piece in
          models.load(name, { device = "cpu" }):generate(job.text, { max_tokens = job.count })
        do
          pieces[#pieces + 1] = piece
        end
        assert.equal(text, table.concat(pieces))
      end
  end
  cases[name .. " gives its text"] = { prepare, needs = name }
end

suite.on_cpu("beside transformers,", function()
  local new_folder, checks, results = tiny.scratch(), {}, nil

  local function run_all()
    local jobs, home = {}, new_folder()
    for title, case in pairs(cases) do
      if not case.needs or pretrained.path(case.needs) then
        jobs[title], checks[title] = case[1](new_folder)
      end
    end
    tiny.write_file(home, "jobs.json", jobs)
    python.run("spec/models/transformers_side.py", home)
    return json.read(home .. "/results.json")
  end

  for title, case in pairs(cases) do
    local is_possible = not case.needs or pretrained.path(case.needs)
    local it = is_possible and python.it or pretrained.it_with(case.needs)
    it(title, function()
      results = results or { pcall(run_all) }
      assert(results[1], results[2])
      checks[title](results[2][title])
    end)
  end
end)
