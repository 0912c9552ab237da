-- New heads, adapters and tuning, here and in transformers with PEFT.
local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local python = require "spec.support.python"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local LABELS, TEXT, IDS = { "spam", "ham", 'é "x"' }, "hello", { 105, 102, 109, 109, 112 }
local SIZES = { hidden_size = 8, intermediate_size = 12, num_attention_heads = 2 }
SIZES.num_hidden_layers, SIZES.pad_token_id = 1, 1

local CONFIGS = {
  bert = { hidden_dropout_prob = 0, attention_probs_dropout_prob = 0 },
  gpt2 = { resid_pdrop = 0, embd_pdrop = 0, attn_pdrop = 0 },
  llama = { tie_word_embeddings = true, num_key_value_heads = 2 },
  roberta = SIZES,
  modernbert = SIZES,
  distilbert = { dim = 8, hidden_dim = 12, n_heads = 2, n_layers = 1 },
}

-- The tiny tokenizer has a token for each byte.
local function append_bytes(ids, text)
  for k = 1, #text do
    ids[#ids + 1] = text:byte(k) + 1
  end
  return ids
end

local function classified(text, class)
  return { text = text, label = LABELS[class] }, { ids = append_bytes({}, text), class = class }
end

local function matched(query, answer)
  return { query = query, answer = answer }, {
    ids = append_bytes({}, query),
    answer = append_bytes({}, answer),
  }
end

local function continued(text)
  local ids, counted = append_bytes({}, text), {}
  ids[#ids + 1] = tiny.END
  for place = 2, #ids do
    counted[place - 1] = place
  end
  return { text = text }, { ids = ids, counted = counted }
end

-- In ChatML, of which the assistant's words count, with the token that ends them.
local function chatted(...)
  local messages, ids, counted = {}, {}, {}
  for k, content in ipairs { ... } do
    messages[k] = { role = k % 2 == 1 and "user" or "assistant", content = content }
    ids[#ids + 1] = tiny.TURN_START
    local first = #append_bytes(ids, messages[k].role .. "\n") + 1
    append_bytes(ids, content)[#ids + 1] = tiny.TURN_END
    for place = first, k % 2 == 0 and #ids or 0 do
      counted[#counted + 1] = place
    end
    append_bytes(ids, "\n")
  end
  return { messages = messages }, { ids = ids, counted = counted }
end

local CLASSIFIED = { classified, { "buy now", 1 }, { "hi", 2 }, { "see you", 2 }, { "?", 3 } }
local MATCHED = { matched, { "who", "me" }, { "where", "here" }, { "why", "because" } }
local CONTINUED = { continued, { "one two" }, { "x" }, { "three" } }
local CHATTED = { chatted, { "hi", "yo" }, { "1+1", "2", "sure?", "yes" } }

suite.on_cpu("beside transformers and PEFT,", function()
  local new_folder, ask = tiny.scratch(), python.server("spec/models/tuning/peft_side.py")

  local function write(family)
    local files = { ["chat_template.jinja"] = tiny.CHATML }
    return tiny.write(new_folder(), family, { config = CONFIGS[family], files = files })
  end

  local function load(folder, opts)
    opts.device = "cpu"
    return models.load(folder, opts)
  end

  local function output(model)
    if model.kind == "tagger" then
      return model:logits((model(IDS)))
    end
    return model.kind == "classifier" and model:classify(TEXT) or model(IDS)
  end

  -- stylua: ignore
  for title, case in pairs {
    ["BERT's classifier"] =
      { "bert", "BertForSequenceClassification", CLASSIFIED, labels = LABELS },
    ["BERT's classifier with adapters"] =
      { "bert", "BertForSequenceClassification", CLASSIFIED, labels = LABELS, lora = {} },
    ["BERT's embeddings"] = { "bert", "BertModel", MATCHED },
    ["GPT-2"] = { "gpt2", "GPT2LMHeadModel", CONTINUED },
    ["GPT-2 with adapters"] = { "gpt2", "GPT2LMHeadModel", CONTINUED, lora = {} },
    ["Llama's chat"] = { "llama", "LlamaForCausalLM", CHATTED },
    ["Llama's chat with adapters"] =
      { "llama", "LlamaForCausalLM", CHATTED, lora = { targets = { "k_proj", "down_proj" } } },
  } do
    python.it(("20 steps of %s have the same losses"):format(title), function()
      local family, class, data = unpack(case)
      local model, examples, losses = load(write(family), { labels = case.labels }), {}, {}
      local job = { task = "tune", class = class, folder = new_folder(), batch = {} }
      job.steps, job.lr, job.weight_decay = 20, 0.02, 0.5
      model:save_pretrained(job.folder)
      if case.lora then
        job.adapter = new_folder()
        model = nn.lora(load(job.folder, { labels = case.labels }), case.lora)
        model:save_adapter(job.adapter)
      end
      for k = 2, #data do
        examples[k - 1], job.batch[k - 1] = data[1](unpack(data[k]))
      end
      models.tune(model, examples, {
        epochs = job.steps,
        lr = job.lr,
        weight_decay = job.weight_decay,
        batch_tokens = 10,
        on_step = function(progress)
          losses[progress.step] = progress.loss
        end,
      })
      suite.assert_matrix({ ask(job) }, lumat.matrix(losses, { device = "cpu" }), 1e-4)
      assert.is_true(losses[20] < losses[1] - 0.1)
    end)
  end

  for family, stem in pairs {
    bert = "Bert",
    roberta = "Roberta",
    distilbert = "DistilBert",
    modernbert = "ModernBert",
  } do
    for kind, ending in pairs {
      classifier = "ForSequenceClassification",
      tagger = "ForTokenClassification",
    } do
      python.it(("a new %s of %s has the same labels and logits"):format(kind, stem), function()
        local model, saved = load(write(family), { labels = LABELS, kind = kind }), new_folder()
        model:save_pretrained(saved)
        local found = ask { task = "run", class = stem .. ending, folder = saved, ids = IDS }
        local again = load(saved, {})
        assert.same({ kind, LABELS, LABELS }, { again.kind, again.labels, found.labels })
        suite.assert_matrix(found.rows, output(model), 1e-5)
        suite.assert_matrix(output(model):totable(), output(again))
      end)
    end
  end

  -- stylua: ignore
  for title, case in pairs {
    ["BERT's classifier"] = { "bert", "BertForSequenceClassification", { task_type = "SEQ_CLS" } },
    ["BERT's tagger"] = { "bert", "BertForTokenClassification", { task_type = "TOKEN_CLS" } },
    ["BERT's body"] = { "bert", "BertModel", { target_modules = { "dense" } } },
    ["RoBERTa's classifier"] =
      { "roberta", "RobertaForSequenceClassification", { task_type = "SEQ_CLS" } },
    ["DistilBERT's classifier"] = { "distilbert", "DistilBertForSequenceClassification",
      { task_type = "SEQ_CLS", target_modules = { "q_lin" } } },
    ["GPT-2"] = { "gpt2", "GPT2LMHeadModel",
      { target_modules = { "c_attn", "c_proj" }, fan_in_fan_out = true, r = 3 } },
    ["Llama with rsLoRA"] = { "llama", "LlamaForCausalLM",
      { target_modules = "all-linear", use_rslora = true, r = 4, lora_alpha = 5 } },
    ["Llama with whole layers"] = { "llama", "LlamaForCausalLM",
      { modules_to_save = { "lm_head", "norm" }, layers_to_transform = { 1 } } },
    ["Llama's tied head"] = { "llama", "LlamaForCausalLM", { target_modules = { "lm_head" } } },
  } do
    python.it(("adapters of %s give the same logits both ways"):format(title), function()
      local family, class, lora = unpack(case)
      local base, theirs, ours, merged = write(family), new_folder(), new_folder(), new_folder()
      local job = { class = class, folder = base, ids = IDS, config = { num_labels = 3 } }
      job.task, job.lora, job.into = "adapt", lora, theirs
      local expected, model = ask(job), load(base, { adapter = theirs })
      suite.assert_matrix(expected, output(model), 1e-4)
      model:save_adapter(ours)
      job.task, job.adapter = "run", ours
      suite.assert_matrix(ask(job).rows, output(model), 1e-4)
      model:save_pretrained(merged)
      suite.assert_matrix(expected, output(load(merged, {})), 1e-4)
      suite.assert_matrix(expected, output(model), 1e-4)
    end)
  end

  python.it("each of PEFT's settings has a rule", function()
    local base, saved = write("llama"), new_folder()
    nn.lora(load(base, {})):save_adapter(saved)
    local without_rule = tiny.keys_without_rule(ask { task = "keys" }, function()
      load(base, { adapter = saved })
    end)
    assert.same({}, without_rule)
  end)
end)
