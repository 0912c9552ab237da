-- The course of models.tune. peft_spec.lua compares its losses with those of transformers.
local check = require "lumat.check"
local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local LABELS = { "x", "7" }
local CLASSIFIED = {}
for k, text in ipairs { "x", "y", "xx", "yy", { "x", "x" }, "yyy" } do
  CLASSIFIED[k] = { text = text, label = k % 2 == 1 and "x" or 7 }
end
local MATCHED =
  { { query = "a", answer = "b" }, { query = "c", answer = "de" }, { query = "f", answer = "g" } }

local function chat(question, answer)
  return {
    messages = { { role = "user", content = question }, { role = "assistant", content = answer } },
  }
end
local CHATTED = { chat("a", "b"), chat("c", "d"), { text = "plain" } }

local SHORT_TEMPLATE = "{% for m in messages %}"
  .. "{{ m.role[0] + m.content + '<|im_end|>' }}{% endfor %}"
  .. "{% if add_generation_prompt %}a{% endif %}"

local function weights_of(model)
  local weights = {}
  for name, matrix in pairs(model:parameters()) do
    weights[name] = matrix:totable()
  end
  return weights
end

local function stop_after(step)
  return function(progress)
    return progress.step < step
  end
end

-- Returns a function that loads a tiny model of one layer, with dropout.
local function loader(new_folder, device)
  local folders = {}
  return function(family, opts, edit)
    local config = { num_hidden_layers = 1, max_position_embeddings = 20 }
    config.attention_dropout, config.hidden_size = 0.2, family == "llama" and 32 or 8
    local files = { ["chat_template.jinja"] = SHORT_TEMPLATE }
    local key, random_state = edit or family, lumat.random_state()
    folders[key] = folders[key]
      or tiny.write(new_folder(), family, { config = config, files = files, edit = edit })
    lumat.set_random_state(random_state)
    opts = opts or {}
    opts.device = device
    return models.load(folders[key], opts)
  end
end

suite.on_each_device("models.tune", function(device)
  local new_folder = tiny.scratch()
  local load = loader(new_folder, device)

  -- stylua: ignore
  for title, case in pairs {
    ["a classifier"] = { CLASSIFIED, 0.3, "bert", { labels = LABELS } },
    ["an embedder"] = { MATCHED, MATCHED, "bert" },
    ["adapters beside q8 weights"] = { CHATTED, { CHATTED[1] }, "llama", { weights = "q8" } },
  } do
    it(("resumes %s to the same weights, whatever the script's seed"):format(title), function()
      local examples, validation, family, load_opts = unpack(case)
      local function run(seed, checkpoint, on_step)
        lumat.seed(seed)
        local model = load(family, load_opts)
        model = family == "llama" and nn.lora(model, { dropout = 0.1 }) or model
        local opts = { epochs = 2, batch_size = 2, lr = 0.01, validation = validation }
        opts.checkpoint, opts.on_step = checkpoint, on_step
        local result = models.tune(model, examples, opts)
        assert.is_false(model.training)
        return { result, weights_of(model) }
      end
      local unbroken, path = run(1), new_folder() .. "/deeper/tuning.safetensors"
      assert.same({ 4, true }, { unbroken[1].step, unbroken[1].finished })
      assert.is_false(run(1, path, stop_after(1))[1].finished)
      assert.equal(3, run(2, path, stop_after(3))[1].step)
      assert.has_error(function()
        run(3, path, error)
      end)
      assert.same(unbroken, run(4, path, error)) -- finished, so it takes no step
    end)
  end

  it("takes the same steps with recompute", function()
    local function run(recompute)
      lumat.seed(1)
      local model = load("bert", { labels = LABELS })
      local result = models.tune(
        model,
        CLASSIFIED,
        { epochs = 2, batch_tokens = 6, recompute = recompute, lr = 0.01 }
      )
      assert.is_nil(model.recompute)
      return result.loss
    end
    suite.assert_near(run(false), run(true), 1e-6)
  end)
end)

suite.on_cpu("models.tune", function()
  local new_folder = tiny.scratch()
  local load = loader(new_folder, "cpu")

  local function classifier(opts)
    lumat.seed(1)
    return load("bert", opts or { labels = LABELS })
  end

  it("learns every example once an epoch, and reports each step", function()
    local model, tokens, rates = classifier(), {}, {}
    local function on_step(progress)
      assert.same({ 40, 20 }, { progress.steps, progress.epochs })
      assert.equal(progress.step % 2 == 0, progress.validation ~= nil)
      tokens[progress.epoch], rates[progress.step] =
        (tokens[progress.epoch] or 0) + progress.tokens, progress.lr
    end
    local opts =
      { epochs = 20, batch_size = 4, lr = 0.02, validation = CLASSIFIED, on_step = on_step }
    assert.equal(1, models.tune(model, CLASSIFIED, opts).validation.accuracy)
    suite.assert_matrix({ { 1 }, { 2 } }, model:classify({ "xx", "yy" }):rowargmax())
    assert.same({ 11, 11 }, { tokens[1], tokens[20] })
    assert.same({ 0.005, 0.02 }, { rates[1], rates[4] })
    suite.assert_near(0.01, rates[23], 1e-12)
  end)

  it("ends with the weights of the best validation", function()
    local model, contrary, weights, found = classifier(), {}, {}, {}
    for k, example in ipairs(CLASSIFIED) do
      contrary[k] = { text = example.text, label = LABELS[1 + k % 2] }
    end
    local function on_step(progress)
      weights[progress.epoch], found[progress.epoch] = weights_of(model), progress.validation
    end
    local best = models.tune(
      model,
      CLASSIFIED,
      { epochs = 15, lr = 0.02, validation = contrary, on_step = on_step }
    ).validation
    assert.is_true(best.epoch < 15 and found[15].loss > best.loss)
    for _, other in ipairs(found) do
      assert.is_true(
        other.accuracy < best.accuracy
          or other.accuracy == best.accuracy and other.loss >= best.loss
      )
    end
    assert.same(weights[best.epoch], weights_of(model))
  end)

  it("goes on after an error, from the first weights if no later ones were written", function()
    local model, path = classifier(), new_folder()
    models.tune(model, CLASSIFIED)
    assert.has_error(function()
      models.tune(classifier(), CLASSIFIED, { checkpoint = path, on_step = error })
    end)
    lumat.seed(2)
    local resumed = load("bert", { labels = LABELS })
    models.tune(resumed, CLASSIFIED, { checkpoint = path })
    assert.same(weights_of(model), weights_of(resumed))
  end)

  it("refuses the checkpoint of another run, and leaves it as it is", function()
    local path = new_folder()
    models.tune(classifier(), CLASSIFIED, { checkpoint = path, seed = 5, on_step = stop_after(1) })
    local content = suite.read_file(path)
    for what, change in pairs {
      model = { model = classifier { labels = { "x", "7", "z" } } },
      ["list of examples"] = { examples = { unpack(CLASSIFIED, 2) } },
      lr = { opts = { lr = 1 } },
      seed = { opts = { seed = 6 } },
      validation = { opts = { validation = 0.5 } },
    } do
      local opts = change.opts or {}
      opts.checkpoint = path
      suite.assert_fails(function()
        models.tune(change.model or classifier(), change.examples or CLASSIFIED, opts)
      end, ("%s is from a run with another %s; remove it"):format(path, what))
    end
    assert.equal(content, suite.read_file(path))
    classifier():save(path)
    suite.assert_fails(function()
      models.tune(classifier(), CLASSIFIED, { checkpoint = path })
    end, 'of the kind "checkpoint"')
  end)

  it("trains all of a model whose file is in 16 bits", function()
    local model = load("llama", {}, tiny.stored_as("bfloat16"))
    local before = model.lm_head.weight:to({ dtype = "float" }):clone()
    models.tune(model, CHATTED, { epochs = 1 })
    assert.same(
      check.sorted_keys(load("llama"):parameters()),
      check.sorted_keys(model:parameters())
    )
    assert.is_true((model.lm_head.weight - before):norm() > 0)
  end)

  it("gives the same weights inside a scope, in mixed precision", function()
    local load_opts = { labels = LABELS, precision = "bfloat16" }
    local model, expected = classifier(load_opts), classifier(load_opts)
    local opts = { seed = 1, validation = 0.3, checkpoint = new_folder() }
    lumat.scope(models.tune, model, CLASSIFIED, opts)
    opts.checkpoint = nil
    models.tune(expected, CLASSIFIED, opts)
    assert.same(weights_of(expected), weights_of(model))
  end)

  it("takes no answer for wrong that the batch also pairs with the query", function()
    local examples = { { query = "a", answer = "b" }, { query = "c", answer = "b" } }
    assert.equal(0, models.tune(load("bert"), examples).loss)
  end)

  it("learns each turn of a template that shortens the earlier ones", function()
    local template = "{% for m in messages %}"
      .. "{{ m.content if loop.last or m.role == 'user' else '' }}"
      .. "<|im_end|>{% endfor %}"
    local model = models.load(
      tiny.write(new_folder(), "llama", { files = { ["chat_template.jinja"] = template } }),
      { device = "cpu" }
    )
    local messages = { unpack(chat("a", "b").messages) }
    messages[3], messages[4] = unpack(chat("c", "d").messages)
    local END = tiny.TURN_END
    local expected = model:loss(
      { 98, END, 99, END, 98, END, END, 100, END, 101, END },
      { lengths = { 4, 7 }, ignore = { 2, 6, 7, 8, 9 } }
    )
    suite.assert_near(
      expected:item(),
      models.tune(model, { { messages = messages } }, { epochs = 1 }).loss,
      1e-5
    )
  end)

  it("cuts long examples only if asked to", function()
    for model, example in pairs {
      [classifier()] = { text = ("x"):rep(21), label = "x" },
      [load("llama")] = chat("a", ("x"):rep(16)),
    } do
      suite.assert_fails(function()
        models.tune(model, { example })
      end, "models.tune: example 1: ", "has 21 tokens, but the model's context is 20; truncate")
      assert.is_true(models.tune(model, { example }, { truncate = true }).finished)
    end
  end)

  it("names a bad example and its place, before it changes the model", function()
    local user = { role = "user", content = "a" }
    -- stylua: ignore
    for _, case in ipairs {
      { classifier(), CLASSIFIED[1],
        ['label must be "x" or "7", got "z"'] = { text = "a", label = "z" },
        ["label must be"] = { text = "a" },
        ["text must be a text or a pair"] = { text = 5, label = "x" },
        ["its text has no tokens"] = { text = "", label = "x" },
        ["it must be a table"] = "x" },
      { load("bert"), MATCHED[1],
        ["answer must be a string"] = { query = "a" },
        ["it has a label, but the model has no classifier"] = CLASSIFIED[1] },
      { load("llama"), CHATTED[1],
        ['no message with the role "assistant"'] = { messages = { user } },
        ["the content of message 2"] = { messages = { user, { role = "assistant" } } },
        ["text, without messages, must be a string"] = { prompt = "a" },
        ["it has no token to learn"] = { text = "" } },
    } do
      local model, good = unpack(case)
      local before = weights_of(model)
      case[1], case[2] = nil, nil
      for cause, bad in pairs(case) do
        suite.assert_fails(function()
          models.tune(model, { good, good, bad }, { validation = 0.5 })
        end, "models.tune: example 3: " .. cause)
        suite.assert_fails(function()
          models.tune(model, { good, good }, { validation = { good, bad } })
        end, "models.tune: validation example 2: " .. cause)
      end
      assert.same(before, weights_of(model))
    end
  end)

  it("refuses what it cannot tune", function()
    -- stylua: ignore
    for cause, arguments in pairs {
      ["examples must be a list of at least one"] = { classifier(), {} },
      ["leaves none of the 1 examples"] = { classifier(), { CLASSIFIED[1] }, { validation = 0.1 } },
      ["validation must be"] = { classifier(), CLASSIFIED, { validation = 1 } },
      ["at least two labels"] = { classifier { labels = { "x" } }, CLASSIFIED },
      ['kind is "tagger"'] = { classifier { labels = LABELS, kind = "tagger" }, CLASSIFIED },
      ["a batch needs two examples"] = { load("bert"), MATCHED, { batch_size = 1 } },
      ["weights in q8 cannot be trained; add adapters"] =
        { load("llama", { weights = "q8" }), CHATTED },
      ["steps; try a lower lr"] = { classifier(), CLASSIFIED, { lr = 1e30 } },
    } do
      suite.assert_fails(function()
        models.tune(unpack(arguments))
      end, "models.tune: ", cause)
    end
  end)
end)
