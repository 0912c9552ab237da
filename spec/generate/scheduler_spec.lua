local generate = require "lumat.generate"
local lumat = require "lumat"
local models = require "lumat.models"
local pretrained = require "spec.support.pretrained"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local SYSTEM = "You are a helpful assistant, and you answer briefly. "
local ENDLESS = { [tiny.END] = -math.huge }

local function finished(sequence)
  while sequence:next_id() do
  end
  return sequence
end

local function run(scheduler, after_step)
  for _ = 1, 2000 do
    for _, sequence in ipairs(scheduler:step()) do
      (after_step or type)(sequence)
    end
    if scheduler:is_idle() then
      return
    end
  end
  error("the scheduler does not come to an end")
end

local function random_ids(count, start)
  local ids = { unpack(start or {}) }
  for _ = 1, count do
    ids[#ids + 1] = math.random(256)
  end
  return ids
end

-- The list into which the model will put how many ids each of its calls reads.
local function spy_on(model)
  local counts, forward = {}, model.forward
  function model.forward(self, ids, opts)
    counts[#counts + 1] = #ids
    return forward(self, ids, opts)
  end
  return counts
end

suite.on_each_device("a batch", function(device)
  local new_folder = tiny.scratch()
  local LLAMA = { num_key_value_heads = 2 }
  local WINDOWED = {
    hidden_size = 16,
    intermediate_size = 12,
    num_attention_heads = 2,
    num_key_value_heads = 1,
    num_hidden_layers = 2,
    max_position_embeddings = 300,
    sliding_window = 9,
  }

  for _, case in ipairs {
    { "llama", LLAMA, "room for all" },
    { "llama", LLAMA, "little room", max_positions = 230 },
    { "gpt2", {}, "little room", max_positions = 230 },
    { "mistral", WINDOWED, "room for all" },
  } do
    local title = "gives each sequence of %s the tokens that it gives alone, with %s"
    it(title:format(case[1], case[3]), function()
      local folder = tiny.write(new_folder(), case[1], { config = case[2] })
      local model = models.load(folder, { device = device })
      local scheduler =
        generate.Scheduler(model, { max_batch = 4, max_positions = case.max_positions })
      local count, most_tokens, longest = 40, 90, 120
      if device ~= "cpu" then
        count, most_tokens, longest = 5, 6, 8
      end
      math.randomseed(1)
      local starts, twins, ends = { {}, random_ids(17), random_ids(20) }, {}, {}
      local function note(sequence)
        ends[sequence] = sequence.reason and (ends[sequence] or 0) + 1
      end
      for seed = 1, count do
        local ids = random_ids(math.random(longest), starts[math.random(#starts)])
        local opts = { seed = seed, max_tokens = math.random(0, most_tokens), logprobs = true }
        opts.temperature = seed % 4 > 0 and 1 or 0
        local sequence = scheduler:add(model:sequence("generate", ids, opts))
        twins[sequence] = finished(model:sequence("generate", ids, opts))
        for _ = 1, math.random(0, most_tokens / 3) do
          for _, stepped in ipairs(scheduler:step()) do
            note(stepped)
          end
        end
        if seed % 5 == 0 then
          scheduler:cancel(scheduler.running[math.random(2)] or sequence)
        end
      end
      run(scheduler, note)
      for sequence, twin in pairs(twins) do
        if sequence.reason ~= "cancelled" then
          assert.same(
            { twin.reason, #twin.ids, twin:read(), 1 },
            { sequence.error or sequence.reason, #sequence.ids, sequence:read(), ends[sequence] }
          )
        end
        assert.same({ unpack(twin.ids, 1, #sequence.ids) }, sequence.ids)
        for k, logprob in ipairs(sequence.logprobs) do
          suite.assert_near(twin.logprobs[k], logprob, 1e-4)
        end
      end
    end)
  end

  it("decodes with quantized weights, whose cache has 16 bits", function()
    local folder = tiny.write(new_folder(), "llama", { config = { hidden_size = 32 } })
    local model = models.load(folder, { device = device, weights = "q8" })
    -- A GPU rounds the input of up to 8 rows, so a shorter prompt would differ alone.
    local prompts, opts = { "a short one", "a longer one" }, { max_tokens = 4, logprobs = true }
    local texts, _, usages = model:generate_all(prompts, opts)
    for k, prompt in ipairs(prompts) do
      local alone = finished(model:sequence("generate", prompt, opts))
      assert.equal(alone:read(), texts[k])
      suite.assert_matrix({ alone.logprobs }, lumat.matrix(usages[k].logprobs), 0.01)
    end
  end)
end)

suite.on_cpu("a scheduler", function()
  local new_folder, folder, model = tiny.scratch(), nil, nil
  setup(function()
    folder =
      tiny.write(new_folder(), "llama", { files = { ["chat_template.jinja"] = tiny.CHATML } })
  end)
  before_each(function()
    model = models.load(folder, { device = "cpu" })
  end)

  local function sequence_of(prompt, max_tokens, process)
    local opts = { max_tokens = max_tokens, logit_bias = ENDLESS, process = process }
    return model:sequence("generate", prompt, opts)
  end

  it("calls the model once for all, and ends each sequence on its own", function()
    local counts, scheduler = spy_on(model), generate.Scheduler(model, { max_batch = 3 })
    for _, max_tokens in ipairs { 2, 5, 3, 1 } do
      scheduler:add(sequence_of("hello", max_tokens))
    end
    run(scheduler)
    assert.same({ 15, 3, 2 + 5, 1, 1 }, counts)
  end)

  it("reads a long prompt in pieces, while the others go on", function()
    local scheduler = generate.Scheduler(model)
    local short = scheduler:add(sequence_of("one", 9))
    scheduler:step()
    local counts, long = spy_on(model), scheduler:add(sequence_of(("x"):rep(290), 1))
    while not long.reason do
      scheduler:step()
    end
    assert.same({ { 129, 129, 35 }, 4 }, { counts, short:usage().tokens })
  end)

  it("reads a shared start once, also for the next turn", function()
    local counts, scheduler, sequences = spy_on(model), generate.Scheduler(model), {}
    for k, question in ipairs { "first", "second", "third" } do
      sequences[k] = scheduler:add(sequence_of(SYSTEM .. question, 1))
    end
    run(scheduler)
    sequences[4] = scheduler:add(sequence_of(SYSTEM .. "second turn", 9))
    scheduler:step()
    assert.same({ #SYSTEM + #"first", #"second" + #"third", #" turn" }, counts)
    run(scheduler)
    assert.same(finished(sequence_of(SYSTEM .. "second turn", 9)).ids, sequences[4].ids)
  end)

  it("keeps its cache within max_positions, and frees it when closed", function()
    local POSITIONS, BYTES_OF_EACH = 200, 2 * 2 * 16 * 4
    local scheduler, sequences = generate.Scheduler(model, { max_positions = POSITIONS }), {}
    math.randomseed(2)
    for k = 1, 6 do
      sequences[k] = scheduler:add(sequence_of(random_ids(20), k < 6 and 150 or 250))
    end
    finished(sequence_of("x", 1))
    collectgarbage()
    collectgarbage()
    local before, most = lumat.memory("cpu").in_use, 0
    run(scheduler, function()
      most = math.max(most, lumat.memory("cpu").in_use - before)
    end)
    suite.assert_near(POSITIONS * BYTES_OF_EACH, most, 0.3 * POSITIONS * BYTES_OF_EACH)
    assert.same({ 170, POSITIONS + 1 }, { #sequences[5].ids, #sequences[6].ids })
    assert.equal("length", sequences[6].reason)
    local last = scheduler:add(sequence_of("x", 9))
    scheduler:close()
    assert.equal("cancelled", last.reason)
    assert.is_true(lumat.memory("cpu").in_use <= before)
  end)

  it("gives an error only to the sequence that causes it", function()
    local expected, forward = finished(sequence_of("good", 9)).ids, model.forward
    function model.forward(self, ids, opts)
      if table.concat(ids, " "):find("64 64 64") then
        error("three question marks")
      end
      return forward(self, ids, opts)
    end
    local scheduler = generate.Scheduler(model)
    local first = scheduler:add(sequence_of("good", 9))
    scheduler:step()
    local in_model = scheduler:add(sequence_of("???", 9))
    local in_processor = scheduler:add(sequence_of("x", 9, function() end))
    local last = scheduler:add(sequence_of("good", 9))
    run(scheduler)
    assert.same({ expected, expected }, { first.ids, last.ids })
    assert.same({ "error", "error" }, { in_model.reason, in_processor.reason })
    suite.assert_contains(in_model.error, "three question marks")
    suite.assert_contains(in_processor.error, "process must return a row of 264 logits")
  end)

  it("gives each sequence its own cache if a layer knows no other", function()
    local expected, layer = finished(sequence_of("one", 5)).ids, model.model.layers[1]
    local forward = layer.forward
    function layer.forward(self, x, batch)
      assert(batch.cache, "there is no cache")
      return forward(self, x, batch)
    end
    local scheduler = generate.Scheduler(model)
    local sequence = scheduler:add(sequence_of("one", 5))
    scheduler:add(sequence_of("other", 3))
    run(scheduler)
    assert.same(expected, sequence.ids)
  end)

  it("serves generate_all, for texts, ids and conversations", function()
    local prompts = { "one", { 5, 6, 7 }, { { role = "user", content = "hello" } }, "" }
    local opts = { max_tokens = 40, temperature = 1, seed = 3, logit_bias = { [tiny.END] = 3 } }
    local expected = { {}, {}, {} }
    for k, prompt in ipairs(prompts) do
      local alone = finished(model:sequence(k == 3 and "chat" or "generate", prompt, opts))
      expected[1][k], expected[2][k], expected[3][k] = alone:read(), alone.reason, alone:usage()
    end
    opts.max_batch = 3
    assert.same(expected, { model:generate_all(prompts, opts) })
    assert.same({}, model:generate_all {})
  end)

  it("refuses bad arguments at the call", function()
    local scheduler = generate.Scheduler(model, { max_positions = 10 })
    local added, other = scheduler:add(sequence_of("x", 1)), models.load(folder)
    local with_cache = model:sequence("generate", "x", { cache = model:cache() })
    for cause, call in pairs {
      ["a model that writes text"] = { generate.Scheduler, {} },
      ["max_batch must be"] = { generate.Scheduler, model, { max_batch = 0 } },
      ["has been added before"] = { scheduler.add, scheduler, added },
      ["belongs to another model"] = { scheduler.add, scheduler, other:sequence("generate", "x") },
      ["keeps its own"] = { scheduler.add, scheduler, with_cache },
      ["but max_positions is 10"] = { scheduler.add, scheduler, sequence_of(("x"):rep(11), 1) },
      ["only its scheduler can step"] = { added.next_id, added },
      ["no method that writes text"] = { model.sequence, model, "embed", "x" },
      ["prompts must be a list"] = { model.generate_all, model, "x" },
      ["prompt 2: the text must be"] = { model.generate_all, model, { "x", 1 } },
      ["a cache holds one"] = { model.generate_all, model, { "x" }, { cache = model:cache() } },
      ["process must return"] = { model.generate_all, model, { "x" }, { process = type } },
    } do
      suite.assert_fails(function()
        call[1](unpack(call, 2))
      end, "scheduler_spec.lua:", cause)
    end
  end)

  pretrained.it_with("SmolLM2-135M-Instruct")("gives SmolLM2's chats as they are alone", function()
    local llm, chats = models.load("SmolLM2-135M-Instruct", { device = "cpu" }), {}
    local opts = { max_tokens = 10, temperature = 1, seed = 1 }
    for k, question in ipairs { "Why is the sky blue?", "Hi", "Name a fish." } do
      chats[k] = { { role = "user", content = question } }
    end
    for k, text in ipairs(llm:generate_all(chats, opts)) do
      assert.equal(finished(llm:sequence("chat", chats[k], opts)):read(), text)
    end
  end)
end)
