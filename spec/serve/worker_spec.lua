-- A worker must give what the model itself gives, whose own specs compare it with transformers.
local audio = require "lumat.audio"
local blocks = require "lumat.models.blocks"
local gated = require "spec.serve.gated"
local lfs = require "lfs"
local lumat = require "lumat"
local models = require "lumat.models"
local sounds = require "spec.audio.sounds"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"
local tiny_whisper = require "spec.models.tiny_whisper"
local variants = require "spec.models.families.variants"

local MESSAGES = { { role = "user", content = "Hi" } }
local SHORT, LONG = { max_tokens = 6 }, { max_tokens = 250 }

local function cause_of(f, ...)
  local succeeded, problem = pcall(f, ...)
  assert(not succeeded, "expected an error")
  return lumat.cause(problem) or problem
end

local function text_of(next_piece)
  local text = ""
  while true do
    local piece, reason, usage = next_piece()
    if not piece then
      return text, reason, usage
    end
    assert(piece ~= "")
    text = text .. piece
  end
end

-- Returns a function that gives a worker, its folder and the same model in this state. With
-- `allowed`, the worker is held up from the start.
local function starter(device)
  local new_folder, workers = tiny.scratch(), {}
  after_each(function()
    while workers[1] do
      table.remove(workers):close()
    end
  end)
  return function(family, opts, allowed)
    local root = gated.write(new_folder(), family)
    local model = models.load(gated.write(new_folder(), family), { device = device })
    opts = opts or {}
    opts.device = device
    gated.allow(root, allowed)
    table.insert(workers, models.start(root, opts))
    return workers[#workers], root, model
  end,
    new_folder
end

suite.on_each_device("a worker", function(device)
  local start, new_folder = starter(device)

  it("embeds and classifies as the model does, on its device", function()
    local worker, _, model = start("bert")
    for _, method in ipairs { "embed", "classify" } do
      for _, texts in ipairs { "a cat", { "a cat", { "a pair", "of\0texts" } }, {} } do
        local expected, actual = model[method](model, texts), worker[method](worker, texts)
        assert.same({ expected:shape() }, { actual:shape() })
        assert.equal(device, actual:device())
        assert(#texts == 0 or (expected - actual):abs():max() < 1e-5)
      end
    end
    assert.equal(1, select("#", worker:embed("a")))
    assert.equal(5, worker:count_tokens { "cat", { "a", "c" } })
    local labels = model.labels
    assert.same(
      { kind = "classifier", model_type = "gated_bert", context = 300, labels = labels },
      worker:describe()
    )
  end)

  it("generates and chats as the model does", function()
    local worker, _, model = start("llama")
    assert.same(
      { text_of(model:generate("Once", SHORT)) },
      { text_of(worker:generate("Once", SHORT)) }
    )
    local expected = { text_of(model:chat(MESSAGES, SHORT)) }
    assert.same(expected, { text_of(worker:chat(MESSAGES, SHORT)) })
    local job = worker:submit("chat", MESSAGES, SHORT)
    assert.same(expected, { job:result() })
    assert.same({ true, expected[1], "" }, { job:ready(), job:read(), job:read() })
  end)

  it("transcribes as the model does, at the rate that the samples remember", function()
    local root = new_folder()
    lfs.mkdir(root)
    tiny_whisper.write(root, nil, tiny_whisper.TIMED)
    local model, worker =
      models.load(root, { device = device }), models.start(root, { device = device })
    local values = tiny_whisper.sweep(4000):totable()[1]
    suite.write_file(root .. "/sweep.wav", sounds.wav(values, { rate = 8000 }))
    local samples = audio.load(root .. "/sweep.wav", { device = device })
    for _, opts in ipairs { {}, { timestamps = true } } do
      local job = worker:submit("transcribe", samples, opts)
      assert.same({ model:transcribe(samples, opts) }, { job:result() })
      assert.equal(job:result(), job:read())
    end
    suite.assert_fails(function()
      worker:transcribe(root .. "/none.wav")
    end, "Whisper:transcribe: ", "none.wav")
    worker:close()
  end)

  it("computes waiting texts together, and a bad one fails only its own job", function()
    local worker, root, model = start("bert", nil, -1)
    local jobs, texts = {}, { "one", ("x"):rep(301), "three", { "four", "five" }, { 6 }, "seven" }
    for k, text in ipairs(texts) do
      jobs[k] = worker:submit("embed", text)
    end
    gated.allow(root)
    for _, k in ipairs { 1, 3, 4, 6 } do
      suite.assert_matrix(model:embed(texts[k]):totable(), jobs[k]:result(), 1e-5)
    end
    assert.matches("entry 1 has 301 tokens", select(2, pcall(jobs[2].result, jobs[2])))
    assert.matches("entry 1 must be a text", cause_of(jobs[5].result, jobs[5]))
  end)
end)

suite.on_cpu("a worker", function()
  local start, new_folder = starter("cpu")

  it("tags, embeds pictures, and answers with an encoder and a decoder", function()
    local function results_of(family, config, files, use)
      local root = tiny.write(new_folder(), family, { config = config, files = files })
      local worker = models.start(root, { device = "cpu" })
      local expected, actual = { use(models.load(root, { device = "cpu" })) }, { use(worker) }
      worker:close()
      assert.is_true(#expected[1] > 0)
      return expected, actual
    end
    local tagger = { architectures = { "BertForTokenClassification" }, num_labels = 3 }
    assert.same(results_of("bert", tagger, nil, function(model)
      return model:tag("Ada met Bo")
    end))
    local picture = { (lumat.rand(1, 3 * 4 * 7, { device = "cpu" }) * 256):floor(), { 4, 7 } }
    local uses = {
      vit = function(model)
        return model:embed({ picture, picture }):totable()
      end,
      t5 = function(model)
        return text_of(model:generate("Once", SHORT))
      end,
    }
    for _, variant in ipairs(variants) do
      local family, architecture, config, files = unpack(variant)
      if uses[family] then
        config = blocks.joined(config, { architectures = { architecture } })
        assert.same(results_of(family, config, files, uses[family]))
        uses[family] = nil
      end
    end
    assert.same({}, uses)
  end)

  it("makes one call for the jobs of one method and the same options", function()
    local worker, root = start("bert", { max_batch = 4 }, -1)
    local jobs = {}
    for k = 1, 5 do
      jobs[#jobs + 1] = worker:submit("embed", { "a", "b" }, k == 2 and {} or nil)
      jobs[#jobs + 1] = k <= 3 and worker:submit("classify", "c") or nil
    end
    jobs[#jobs + 1] = worker:submit("embed", ("x"):rep(400), { truncate = true })
    gated.allow(root)
    for _, job in ipairs(jobs) do
      job:result()
    end
    assert.same({ 8, 3, 2, 1 }, gated.calls(root))
  end)

  it("lets a short job pass a long one, whose rows and errors keep their places", function()
    local worker, root, model = start("bert", nil, -1)
    local texts = {}
    for k = 1, 200 do
      texts[k] = ("%50d"):format(k)
    end
    local long, short = worker:submit("embed", texts), worker:submit("classify", "a")
    gated.allow(root, 5) -- the model makes four calls for the texts of a step
    short:result()
    assert.is_false(long:ready())
    gated.allow(root)
    suite.assert_matrix(model:embed(texts):totable(), long:result(), 1e-5)
    texts[190] = ""
    assert.matches("embed: entry 190 has no tokens", cause_of(worker.embed, worker, texts))
  end)

  it("has text to read before the job ends, and stops at cancel", function()
    local worker, root, model = start("llama", nil, 20)
    local job = worker:submit("generate", "Once", LONG)
    gated.await_calls(root, 21)
    local text = job:read()
    assert(#text > 0 and not job:ready())
    assert.equal(text, text_of(model:generate("Once", LONG)):sub(1, #text))
    job:cancel()
    assert.same({ true, 0 }, { job:ready(), worker:pending() })
    assert.equal("cancelled", cause_of(job.result, job))
    gated.allow(root)
    text_of(worker:generate("a", { max_tokens = 3 }))
    assert.same({ 21 + 3, "" }, { #gated.calls(root), job:read() })
  end)

  it("gives up a transcription or another whole call at cancel", function()
    local worker, root = start("bert", nil, 0)
    local job = worker:submit("embed", {}) -- which no batch takes
    gated.await_calls(root, 1)
    job:cancel()
    assert.equal("classifier", worker:describe().kind)
  end)

  it("cancels a job or an iterator that is dropped", function()
    local worker, root = start("llama", { max_queue = 1 }, 20)
    local function read_one_piece()
      assert(worker:chat(MESSAGES, LONG)())
    end
    coroutine.wrap(read_one_piece)()
    coroutine.wrap(worker.submit)(worker, "chat", MESSAGES) -- for which there must be room now
    collectgarbage()
    collectgarbage()
    assert.equal(0, worker:pending())
    gated.allow(root)
    text_of(worker:generate("a", { max_tokens = 30 }))
    assert.is_true(#gated.calls(root) <= 21 + 30)
  end)

  it("refuses a job at once while its queue is full", function()
    local worker, root = start("bert", { max_queue = 2 }, -1)
    local first, second = worker:submit("embed", "a"), worker:submit("embed", "b")
    assert.equal("full_queue", cause_of(worker.embed, worker, "c"))
    suite.assert_fails(function()
      worker:submit("classify", "c")
    end, "worker_spec.lua:", "worker:classify: the queue is full, with 2 unfinished jobs")
    first:cancel()
    local third = worker:submit("embed", "c")
    gated.allow(root)
    assert.same({ 1, 1, 0 }, { second:result():nrow(), third:result():nrow(), worker:pending() })
  end)

  it("raises a job's error at the script's line, and goes on with the others", function()
    local worker, root, model = start("llama", nil, 3)
    local other = worker:submit("chat", MESSAGES, SHORT)
    local bad = { worker:submit("generate", ("x"):rep(301)), worker:submit("embed", "a") }
    gated.allow(root)
    suite.assert_fails(function()
      worker:chat(MESSAGES, { top_k = 0 })
    end, "worker_spec.lua:", ": Llama:chat: top_k must be")
    assert.equal(
      select(2, pcall(model.generate, model, ("x"):rep(301))):match("Llama.*"),
      select(2, pcall(bad[1].result, bad[1])):match("Llama.*")
    )
    assert.matches('the kind "language" has no such method', cause_of(bad[2].result, bad[2]))
    assert.equal(text_of(model:chat(MESSAGES, SHORT)), (other:result()))
  end)

  it("refuses what cannot pass to its thread, and other mistakes", function()
    local worker, root, model = start("llama")
    local cycle = {}
    cycle.again = cycle
    for message, call in pairs {
      ['"process" is a function, which cannot pass'] = {
        worker.generate,
        worker,
        "a",
        { process = print },
      },
      ['"cache" is a cache'] = { worker.generate, worker, "a", { cache = model:cache() } },
      ["a table holds itself"] = { worker.chat, worker, cycle },
      ["keys must be names or numbers"] = { worker.chat, worker, { [true] = 1 } },
      ["the method must be"] = { worker.submit, worker, "save_pretrained", root },
      ["call methods with a colon"] = { worker.chat, MESSAGES },
      ["max_queue must be a whole number from 1"] = { models.start, root, { max_queue = 0 } },
      ['unknown option "thread"'] = { models.start, root, { thread = 1 } },
    } do
      suite.assert_contains(cause_of(unpack(call)), message)
    end
  end)

  it("makes a failed load the error of each job", function()
    local damaged, unknown = tiny.write(new_folder(), "bert"), new_folder()
    suite.write_file(damaged .. "/model.safetensors", "damaged")
    models.register("nameless", gated.family("bert"))
    tiny.write(unknown, "bert", { config = { model_type = "nameless" } })
    for root, message in pairs {
      [damaged] = "model.safetensors",
      [unknown] = 'the family for "nameless" must be the value of a module',
      [damaged .. "/none"] = "models.start: there is no folder",
    } do
      local worker = models.start(root)
      for _, method in ipairs { "embed", "generate", "embed" } do
        suite.assert_fails(function()
          worker[method](worker, "a")
        end, message)
      end
      worker:close()
    end
  end)

  it("cancels its jobs as it is closed, while it loads or computes", function()
    for _, allowed in ipairs { -1, 2 } do
      local worker, root = start("llama", nil, allowed)
      local job = worker:submit("chat", MESSAGES)
      gated.await_calls(root, allowed + 1)
      worker:close()
      assert.equal("cancelled", cause_of(job.result, job))
      assert.matches("the worker has been closed", cause_of(worker.describe, worker))
    end
  end)

  it("gives results that a scope may free", function()
    local job = start("bert"):submit("embed", "a")
    local sum = lumat.scope(function()
      return job:result():sum()
    end)
    assert.equal(sum, job:result():sum())
  end)
end)
