-- A small Whisper with random weights, and whisper-tiny if LUMAT_MODELS has it.
-- transformers_spec.lua compares both with transformers.
local Folder = require "spec.support.folder"
local audio = require "lumat.audio"
local json = require "lumat.json"
local lfs = require "lfs"
local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local sounds = require "spec.audio.sounds"
local suite = require "spec.support.suite"
local tiny_whisper = require "spec.models.tiny_whisper"
local wrap_all = require "spec.models.wrap_all"

local CPU = { device = "cpu" }
local SIZE, IDS, TIMED = tiny_whisper.SIZE, tiny_whisper.IDS, tiny_whisper.TIMED
local logits_of, sweep = tiny_whisper.logits_of, tiny_whisper.sweep

suite.on_each_device("a small Whisper", function(device)
  local folder = Folder.new()

  local function load(opts, ...)
    return models.load(tiny_whisper.write(folder.root, ...), opts or { device = device })
  end

  if device ~= "cpu" then
    it("has the logits and text that it has on the CPU", function()
      local model, on_cpu, samples = load(), load(CPU), sweep(12345)
      suite.assert_matrix(logits_of(on_cpu, samples):totable(), logits_of(model, samples), 1e-4)
      assert.equal(on_cpu:transcribe(samples), (model:transcribe(samples:to { device = device })))
    end)

    it("has the segments that it has on the CPU", function()
      local model, on_cpu = load(nil, nil, TIMED), load(CPU, nil, TIMED)
      local samples, opts = sweep(20000), { timestamps = true }
      assert.same({ on_cpu:transcribe(samples, opts) }, { model:transcribe(samples, opts) })
    end)
  end

  it("has nearly the same logits with compact weights", function()
    local model, samples = load(), sweep(3000)
    local exact = logits_of(model, samples)
    for weights, allowed in pairs { half = 0.01, q8 = 0.1 } do
      local compact = load { device = device, weights = weights }
      assert.equal(weights, compact.model.decoder.embed_tokens.weight:dtype())
      suite.assert_near(0, (logits_of(compact, samples) - exact):norm() / exact:norm(), allowed)
    end
  end)

  it("cuts a long recording at pauses on request, and writes nothing for silence", function()
    local model, opts = load(), { language = "en", cut = "pauses" }
    local samples = lumat.concat_cols { sweep(13000), lumat.zeros(1, 31000, CPU), sweep(9000) }
    local texts = {}
    for window in audio.split(samples, 16000) do
      texts[#texts + 1] = model:transcribe(window, opts)
    end
    assert(texts[1] ~= "" and texts[2] == "" and texts[#texts] ~= "")
    assert.equal(table.concat(texts), (model:transcribe(samples, opts)))
    assert.equal("", (model:transcribe(lumat.zeros(1, 0))))
  end)

  it("streams its text to a caller that takes each piece in a scope", function()
    local model, samples = load(nil, nil, TIMED), sweep(20000)
    for _, opts in ipairs { { cut = "pauses" }, { cut = "timestamps" } } do
      local pieces = {}
      for piece in lumat.scope, model:stream(samples, opts) do
        pieces[#pieces + 1] = piece
      end
      assert(#pieces > 1)
      assert.equal(table.concat(pieces), (model:transcribe(samples, opts)))
    end
  end)

  it("takes only English if its folder lists no languages", function()
    local model = load(nil, { lang_to_id = false, task_to_id = false })
    assert.equal("en", select(2, model:transcribe(sweep(999))))
    suite.assert_fails(function()
      model:transcribe(sweep(999), { language = "fr" })
    end, 'language must be one of "en", got "fr"')
  end)

  it("names the mistake in a call or in its folder", function()
    local model, samples = load(), sweep(999)
    local rate = 8000
    local function ever_faster()
      rate = rate + 1
      return samples, rate
    end
    local with_nan, broken = samples:clone():set(1, 5, 0 / 0), load()
    broken.model.decoder.layer_norm.weight:set(1, 1, 0 / 0)
    for cause, call in pairs {
      ["no.wav: No such file"] = { model.transcribe, model, "no.wav" },
      ["audio.load reads a file"] = { model.encode, model, "speech.wav" },
      ["16000 Hz, got 44100"] = { model.encode, model, samples, 44100 },
      ["a piece is at 8002 Hz, but the recording at 8001"] = {
        model.transcribe,
        model,
        ever_faster,
      },
      ['one of "en", "fr", got "de"'] = { model.transcribe, model, samples, { language = "de" } },
      ['cut at "pauses" has no timestamps'] = {
        model.stream,
        model,
        samples,
        { cut = "pauses", timestamps = true },
      },
      ["must be finite"] = { model.transcribe, model, with_nan },
      ["detect_language: the samples must be finite"] = { model.detect_language, model, with_nan },
      ["encode: the samples must be finite"] = { model.encode, model, with_nan },
      ["on a scale of -1 to 1, but they reach"] = { model.transcribe, model, samples * 32768 },
      ["weights all finite?"] = { broken.transcribe, broken, samples },
      ["takes 16000 at a time"] = { model.encode, model, sweep(16001) },
      ["what model:encode returns"] = { model, IDS },
      ["suppress_tokens has 16, but vocab_size"] = { load, CPU, { suppress_tokens = { 16 } } },
    } do
      suite.assert_fails(function()
        call[1](unpack(call, 2))
      end, "whisper_spec.lua:", cause)
    end
  end)
end)

suite.on_cpu("a small Whisper", function()
  local folder = Folder.new()

  local function load(...)
    return models.load(tiny_whisper.write(folder.root, ...), CPU)
  end

  it("uses a stored proj_out that differs from the embeddings", function()
    local samples, path = sweep(999), folder:path("model.safetensors")
    local expected = -logits_of(load(), samples)
    local tied = load()
    tied.proj_out = nn.Linear(SIZE, 16, { bias = false }):to(CPU)
    tied.proj_out.weight:copy(-tied.model.decoder.embed_tokens.weight)
    tied:save(path)
    suite.assert_matrix(expected:totable(), logits_of(models.load(folder.root, CPU), samples), 1e-5)
  end)

  it("calls every layer through wrappers", function()
    local model, samples = load(), sweep(999)
    local text, uncalled = model:transcribe(samples), wrap_all(model)
    assert.equal("speech", model.kind)
    assert.equal(text, (model:transcribe(samples)))
    assert.same({}, uncalled)
  end)

  it("takes a path, and samples or pieces at the rate that they remember or are given", function()
    local model = load()
    local values = audio.resample(sweep(12000), 16000, 48000):totable()[1]
    local path = folder:write("a.wav", sounds.wav(values, { rate = 48000 }))
    local opts, at_16_khz = { language = "fr" }, audio.load(path, { rate = 16000 })
    local text = model:transcribe(at_16_khz, opts)
    assert.equal(text, (model:transcribe(audio.load(path), opts)))
    assert.equal(text, (model:transcribe(audio.load(path):clone(), 48000, opts)))
    assert.equal(text, (model:transcribe(audio.each(path), opts)))
    assert.equal(text, (model:transcribe(path, opts)))
    assert.same({ model:detect_language(at_16_khz) }, { model:detect_language(path) })
  end)

  it("gives the same segments however a long recording comes, and none for silence", function()
    local model = load({ return_timestamps = true }, TIMED)
    local samples = lumat.concat_cols { lumat.zeros(1, 33000, CPU), sweep(50000) }
    local values = audio.resample(samples, 16000, 22050):totable()[1]
    local path = folder:write("a.wav", sounds.wav(values, { rate = 22050 }))
    local expected, row = { model:transcribe(path) }, audio.load(path, CPU)
    assert(expected[3][1].start >= 2 and #expected[3] > 4)
    assert.same(expected, { model:transcribe(row) })
    assert.same(expected, { model:transcribe(audio.split(row, 777)) })
    assert.same({ expected[1], expected[2] }, { model:transcribe(row, { timestamps = false }) })
    assert.same({ [1] = "", [3] = {} }, { model:transcribe(samples:cols(1, 32000)) })
    suite.assert_fails(function()
      load({ no_timestamps_token_id = 15 }):transcribe(row)
    end, "the model has no tokens for timestamps")
  end)

  it("keeps a window's only segment, and ends it with the sound if it has no end", function()
    local function segments_within(tokens)
      local model = load({ max_new_tokens = tokens, max_initial_timestamp_index = 10 }, TIMED)
      return select(3, model:transcribe(sweep(12000), { timestamps = true }))
    end
    local first = segments_within(nil)[1]
    assert(first.start > 0 and first.stop < 0.75)
    assert.same({ first }, segments_within(3))
    assert.same({ { start = first.start, stop = 0.75, text = first.text } }, segments_within(2))
  end)

  it("gives no text and no language for silence, steady noise or tones", function()
    local model = load(nil, { max_source_positions = 100 })
    local tone = (lumat.arange(1, 30000, CPU) * 0.3):sin()
    local melody =
      lumat.concat_cols { tone:cols(1, 9000), tone:cols(1, 9000) * 0, tone:cols(1, 9000) ^ 3 }
    for _, samples in ipairs { tone * 0, tone, melody, lumat.randn(1, 30000, CPU) / 10 } do
      assert.same({ "" }, { model:transcribe(samples) })
      assert.is_nil((model:detect_language(samples)))
    end
  end)

  it("takes its default language and task from its folder", function()
    local samples, plain = sweep(12345), load()
    local detected = plain:detect_language(samples)
    local other = detected == "en" and "fr" or "en"
    local other_id, name = other == "en" and 10 or 11, other == "en" and "English" or "french"
    local function text_of(language, task)
      return { plain:transcribe(samples, { language = language, task = task }) }
    end
    for _, case in ipairs {
      { text_of(other), { language = name } },
      { text_of(other, "translate"), { language = "<|" .. other .. "|>", task = "translate" } },
      { text_of(other, "translate"), { forced_decoder_ids = { { 1, other_id }, { 2, 12 } } } },
      { text_of(nil, "translate"), { forced_decoder_ids = { { 1, "NULL" }, { 2, 12 } } } },
      { text_of(other), {}, { forced_decoder_ids = { { 1, other_id }, { 2, 13 }, { 3, 14 } } } },
    } do
      local model = load(case[2], case[3])
      assert.are_not.same(text_of(), case[1])
      assert.same(case[1], { model:transcribe(samples) })
      local overridden = { language = detected, task = "transcribe" }
      assert.same(text_of(), { model:transcribe(samples, overridden) })
    end
  end)

  it("ends a window's text where its folder says", function()
    local samples = sweep(12345)
    local text = load():transcribe(samples)
    for _, changes in ipairs { { max_new_tokens = 3 }, { max_length = 3 } } do
      assert.equal(text:sub(1, 3), (load(changes):transcribe(samples)))
    end
    local last = text:sub(-1)
    local model = load({ eos_token_id = { 8, last:byte() - ("a"):byte() } })
    assert.equal(text:sub(1, text:find(last) - 1), (model:transcribe(samples)))
  end)

  it("refuses by name what its folder asks for in vain", function()
    for cause, changes in pairs {
      ["num_beams = 5 is not implemented"] = { num_beams = 5 },
      ["condition_on_prev_tokens = true is not"] = { condition_on_prev_tokens = true },
      ['language must be one of "en", "fr", got "de"'] = { language = "German" },
      ["only for a language and a task, but has 3 at"] = { forced_decoder_ids = { { 1, 3 } } },
    } do
      local model = load(changes)
      suite.assert_fails(function()
        model:transcribe(sweep(999))
      end, "generation_config.json: ", cause)
    end
    for _, case in ipairs {
      { "preprocessor_config.json", { sampling_rate = 8000 } },
      { "processor_config.json", { feature_extractor = { sampling_rate = 8000 } } },
    } do
      folder:write(case[1], json.encode(case[2]))
      suite.assert_fails(load, "/" .. case[1] .. ": sampling_rate = 8000 is not implemented")
    end
  end)

  it("resumes from an optimizer's file that has a state for the encoder's positions", function()
    local model, path = load(), os.tmpname()
    local trained = model:parameters()
    trained["model.encoder.embed_positions.weight"] = model.model.encoder.embed_positions.weight
    local earlier = nn.Adam(trained)
    earlier:step(trained)
    earlier:save(path)
    local resumed = nn.Adam(model:parameters()):load(path)
    os.remove(path)
    assert.equal(1, resumed.steps)
    for key, state in pairs(resumed.state) do
      for name, matrix in pairs(earlier.state[key]) do
        assert.same(matrix:totable(), state[name]:totable())
      end
    end
  end)

  it("trains all but its encoder's positions, with its folder's dropout", function()
    local model, samples = load(nil, { dropout = 0.5 }), sweep(999)
    local parameters = model:parameters()
    assert.is_nil(parameters["model.encoder.embed_positions.weight"])
    local function loss()
      return logits_of(model, samples):allmean()
    end
    local exact = loss():item()
    model:train()
    local trained, gradients = lumat.grad(loss, parameters)
    assert.are_not.equal(exact, trained:item())
    assert(gradients["model.encoder.conv1.weight"]:norm() > 0)
  end)

  it("frees each window's memory without a collection", function()
    local model = load()
    local function left_after(windows)
      local path = folder:write("a.wav", sounds.wav(sweep(windows * 16000):totable()[1]))
      local samples, used = audio.load(path, CPU), {}
      for k, recording in ipairs { samples, audio.each(path, CPU) } do
        collectgarbage()
        collectgarbage("stop")
        local before = lumat.memory("cpu").in_use
        model:transcribe(recording)
        used[k] = lumat.memory("cpu").in_use - before
        assert.is_false(collectgarbage("isrunning")) -- a full collection would have started it
      end
      return used
    end
    finally(function()
      collectgarbage("restart")
    end)
    local short, long = left_after(5), left_after(15)
    for k = 1, 2 do
      suite.assert_near(short[k], long[k], 4 * 16000)
    end
  end)
end)

local has_model = lfs.attributes((os.getenv("LUMAT_MODELS") or "") .. "/whisper-tiny")
local with_model = has_model and sounds.recordings[2] and it or pending

suite.on_cpu("whisper-tiny", function()
  local function noise(seconds, deviation)
    return lumat.randn(1, seconds * 16000, CPU) * deviation
  end

  with_model("finds no text in noise or ring tones, and leaves the language to speech", function()
    local model = models.load("whisper-tiny", CPU)
    lumat.seed(1)
    for _, deviation in ipairs { 0.001, 0.01, 0.1 } do
      assert.equal("", (model:transcribe(noise(60, deviation))))
    end
    -- Only the model can tell these two from speech: one is too short, and one not steady.
    assert.equal("", (model:transcribe(noise(1, 0.001))))
    assert.equal("", (model:transcribe(lumat.concat_cols { noise(8, 0.1), noise(2, 0) })))
    local time = lumat.arange(0, 25 * 16000 - 1, CPU) / 16000
    local rings = ((time * (2 * math.pi * 425)):sin() * 0.3):reshape(5, 5 * 16000)
    rings:cols(16001):fill(0)
    local speech = audio.load(sounds.recordings[2], CPU)
    rings = rings:reshape(1, 25 * 16000) + noise(25, 0.01)
    local call = lumat.concat_cols { rings, noise(3, 0.01), rings, speech }
    assert.same({ " He was not an ill-disposed young man.", "en" }, { model:transcribe(call) })
    assert.equal("en", (model:detect_language(call)))
  end)

  with_model("is given speech that is faint, or under noise, hum or a tone", function()
    local is_featureless = require "lumat.audio.is_featureless"
    local speech, time = audio.load(sounds.recordings[2], CPU), lumat.arange(1, 320000, CPU) / 16000
    local word = lumat.concat_cols { speech:cols(33001, 41000), lumat.zeros(1, 312000, CPU) }
    local hum, tone = (time * (2 * math.pi * 50)):sin(), (time * (2 * math.pi * 1000)):sin()
    for k, samples in ipairs { word / 100, word + noise(20, 0.05), word / 10 + hum, word + tone } do
      assert(not is_featureless(samples), k)
    end
  end)
end)
