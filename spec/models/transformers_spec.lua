-- Tiny random models and published ones, here and in transformers. Python starts once: each case
-- first does lumat's part, and returns a job for Python and a check of its result.
local json = require "lumat.json"
local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local pretrained = require "spec.support.pretrained"
local python = require "spec.support.python"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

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
  Llama = { "llama", "LlamaForCausalLM", { rope_scaling = { type = "linear", factor = 2.5 } } },
  ["Llama 3"] = { "llama", "LlamaForCausalLM", {
    num_key_value_heads = 2, head_dim = 8, tie_word_embeddings = true, rope_theta = 500,
    rope_scaling = LLAMA3 } },
  ["Llama with biases"] = { "llama", "LlamaForCausalLM", {
    attention_bias = true, mlp_bias = true, rms_norm_eps = 0.01, num_key_value_heads = 1,
    rope_parameters = { rope_type = "default", rope_theta = 30.5 } } },
}

local TEMPLATES = {
  plain = tiny.CHATML,
  ["with a first token"] = "{{ bos_token }}{% if not add_generation_prompt is defined %}"
    .. "{% set add_generation_prompt = false %}{% endif %}"
    .. tiny.CHATML,
  ["in lines, with a default system message"] = [[
{%- for message in messages %}
    {%- if loop.first and messages[0].role != "system" %}
        {{- "<|im_start|>system\nIt's a  \"test\" + 1.<|im_end|>\n" }}
    {%- endif %}
    {{- "<|im_start|>" + message.role + "\n" + message.content + "<|im_end|>\n" -}}
{% endfor %}
{% if add_generation_prompt %}
    {{- "<|im_start|>assistant\n" }}
{%- endif %}
]],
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

for title, template in pairs(TEMPLATES) do
  for _, role in ipairs { "system", "user" } do
    local function prepare(new_folder)
      local config = { chat_template = template, bos_token = "<|end|>" }
      local folder =
        tiny.write(new_folder(), "llama", { files = { ["tokenizer_config.json"] = config } })
      local model = models.load(folder, CPU)
      local messages = { { role = role, content = "\n abé" }, { role = "user", content = "" } }
      local read
      function model.forward(_, ids)
        read = ids
        return lumat.onehot({ tiny.TURN_END }, tiny.VOCABULARY)
      end
      model:chat(messages)()
      return { task = "chat", folder = folder, messages = messages }, function(ids)
        assert.same(ids, read)
      end
    end
    cases[("ChatML %s gives its ids after a first message of the %s"):format(title, role)] =
      { prepare }
  end
end

local function with_texts(name, task, class, texts, tolerance)
  local function prepare()
    local job = { task = task, class = class, folder = pretrained.path(name), texts = texts }
    return job,
      function(rows)
        local model = models.load(name, CPU)
        suite.assert_matrix(rows, model[task](model, texts), tolerance)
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
