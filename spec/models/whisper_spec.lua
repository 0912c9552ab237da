-- A small Whisper with random weights, and whisper-tiny if LUMAT_MODELS has it.
local Folder = require "spec.support.folder"
local audio = require "lumat.audio"
local json = require "lumat.json"
local lfs = require "lfs"
local lumat = require "lumat"
local models = require "lumat.models"
local python = require "spec.support.python"
local sounds = require "spec.audio.sounds"
local suite = require "spec.support.suite"

local CPU = { device = "cpu" }
local SIZE, INNER, BINS, CONTEXT = 32, 64, 8, 12
local TOKENS = "a b c d e f g h <end> <start> <en> <fr> <translate> <transcribe> <no-times> <0.00>"
local IDS = { 10, 11, 14, 15, 1, 6 } -- as in whisper.py, but from 1

local function random_weights()
  local weights, shapes = {}, {}
  local function add(name, scale, ...)
    local shape = { ... }
    local nrow, ncol = shape[2] and shape[1] or 1, (shape[2] or shape[1]) * (shape[3] or 1)
    weights["model." .. name], shapes["model." .. name] =
      lumat.randn(nrow, ncol, CPU) * scale, shape
  end
  local function add_layer(name, outputs, ...)
    add(name .. ".weight", select("#", ...) > 0 and 0.3 or 1, outputs, ...)
    if not name:find("k_proj") then
      add(name .. ".bias", 0.1, outputs)
    end
  end
  for _, layer in ipairs { "encoder.layers.0.", "decoder.layers.0.", "decoder.layers.1." } do
    for _, attention in ipairs { "self_attn", layer:find("decoder") and "encoder_attn" or nil } do
      for projection in ("q k v out"):gmatch("%S+") do
        add_layer(("%s%s.%s_proj"):format(layer, attention, projection), SIZE, SIZE)
      end
      add_layer(layer .. attention .. "_layer_norm", SIZE)
    end
    add_layer(layer .. "fc1", INNER, SIZE)
    add_layer(layer .. "fc2", SIZE, INNER)
    add_layer(layer .. "final_layer_norm", SIZE)
  end
  add_layer("encoder.conv1", SIZE, BINS, 3)
  add_layer("encoder.conv2", SIZE, SIZE, 3)
  add_layer("encoder.layer_norm", SIZE)
  add_layer("decoder.layer_norm", SIZE)
  add("encoder.embed_positions.weight", 1, 50, SIZE)
  add("decoder.embed_positions.weight", 3, CONTEXT, SIZE)
  add("decoder.embed_tokens.weight", 0.3, 16, SIZE)
  return weights, { shapes = shapes }
end

local function tokenizer()
  local vocab, count = {}, 0
  for token in TOKENS:gmatch("%S+") do
    vocab[token], count = count, count + 1
  end
  local text = json.encode {
    pre_tokenizer = { type = "ByteLevel", add_prefix_space = false },
    decoder = { type = "ByteLevel" },
    model = { type = "BPE", vocab = vocab, merges = "NONE" },
  }
  return (text:gsub('"NONE"', "[]"))
end

-- Its window is one second. `changes` go into generation_config.json.
local function write_model(folder, changes)
  local config = { model_type = "whisper", vocab_size = 16, num_mel_bins = BINS, d_model = SIZE }
  config.max_source_positions, config.max_target_positions = 50, CONTEXT
  for side, layers in pairs { encoder = 1, decoder = 2 } do
    config[side .. "_layers"], config[side .. "_attention_heads"] = layers, 2 * layers
    config[side .. "_ffn_dim"] = INNER
  end
  config.pad_token_id, config.bos_token_id, config.eos_token_id = 8, 8, 8
  local generation = {
    decoder_start_token_id = 9,
    eos_token_id = 8,
    no_timestamps_token_id = 14,
    max_length = CONTEXT,
    is_multilingual = true,
    lang_to_id = { ["<|en|>"] = 10, ["<|fr|>"] = 11 },
    task_to_id = { translate = 12, transcribe = 13 },
    suppress_tokens = { 2, 9, 10, 11, 12, 13, 14, 15 },
    begin_suppress_tokens = { 0, 8 },
  }
  for key, value in pairs(changes or {}) do
    generation[key] = value or nil
  end
  folder:write("config.json", json.encode(config))
  folder:write("generation_config.json", json.encode(generation))
  folder:write("tokenizer.json", tokenizer())
  lumat.seed(12) -- with this one, the texts are long and varied
  lumat.save(folder:path("model.safetensors"), random_weights())
  return folder.root
end

-- A sweep that swells and fades, with a little noise.
local function sweep(count)
  local time = lumat.arange(1, count, CPU) / 16000
  return lumat.mul_elem((time ^ 2 * 9000):sin(), (time * 5):cos()) / 2
    + lumat.randn(1, count, CPU) / 999
end

local function logits_of(model, samples)
  return model(IDS, { memory = model:encode(samples) })
end

suite.on_each_device("a small Whisper", function(device)
  local folder = Folder.new()

  local function load(opts, changes)
    return models.load(write_model(folder, changes), opts or { device = device })
  end

  if device == "cpu" then
    python.it("has the features, logits and text of transformers", function()
      local model, samples = load(), sweep(12345)
      lumat.save(folder:path("samples.npy"), samples)
      python.run("spec/models/whisper.py", folder.root)
      local expected = lumat.load(folder:path("expected.npz"), CPU)
      local padded = lumat.concat_cols { samples, lumat.zeros(1, 16000 - 12345, CPU) }
      suite.assert_matrix(expected.mel80:totable(), audio.log_mel(padded), 1e-4)
      suite.assert_matrix(expected.mel128:totable(), audio.log_mel(padded, { bins = 128 }), 1e-4)
      suite.assert_matrix(expected.logits:totable(), logits_of(model, samples), 1e-4)
      local function text_of(ids)
        return model.tokenizer:decode((ids + 1):totable()[1])
      end
      local language = ({ [10] = "en", [11] = "fr" })[expected.language:item()]
      assert.equal(language, (model:detect_language(samples)))
      assert.same({ text_of(expected.detected), language }, { model:transcribe(samples) })
      local translated = model:transcribe(samples, { language = "fr", task = "translate" })
      assert.equal(text_of(expected.translated), translated)
    end)
  else
    it("has the logits and text that it has on the CPU", function()
      local model, on_cpu, samples = load(), load(CPU), sweep(12345)
      suite.assert_matrix(logits_of(on_cpu, samples):totable(), logits_of(model, samples), 1e-4)
      assert.equal(on_cpu:transcribe(samples), (model:transcribe(samples:to { device = device })))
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

  it("writes a long recording down a window at a time, and nothing for silence", function()
    local model, opts = load(), { language = "en" }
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
    local model, samples, pieces = load(), sweep(20000), {}
    for piece in lumat.scope, model:stream(samples) do
      pieces[#pieces + 1] = piece
    end
    assert(#pieces > 2)
    assert.equal(table.concat(pieces), (model:transcribe(samples)))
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
    local is_first = false
    local function audio_at_8_khz()
      is_first = not is_first
      return is_first and samples or nil, 8000
    end
    for cause, call in pairs {
      ["audio.load reads a file"] = { model.transcribe, model, "speech.wav" },
      ["16000 Hz, got 44100"] = { model.transcribe, model, samples, 44100 },
      ["got 8000; read the file with { rate = 16000 }"] = {
        model.transcribe,
        model,
        audio_at_8_khz,
      },
      ['one of "en", "fr", got "de"'] = { model.transcribe, model, samples, { language = "de" } },
      ["must be finite"] = { model.transcribe, model, samples:clone():set(1, 5, 0 / 0) },
      ["takes 16000 at a time"] = { model.encode, model, sweep(16001) },
      ["what model:encode(samples) returns"] = { model, IDS },
      ["suppress_tokens has 16, but vocab_size"] = { load, CPU, { suppress_tokens = { 16 } } },
    } do
      suite.assert_fails(function()
        call[1](unpack(call, 2))
      end, "whisper_spec.lua:", cause)
    end
  end)
end)

suite.on_cpu("examples/transcribe.lua", function()
  local folder = Folder.new()

  it("prints the text of a file of any rate", function()
    local root = write_model(folder)
    local path = folder:write("sound.wav", sounds.wav(sweep(9000):totable()[1], { rate = 8000 }))
    local text = models.load(root, CPU):transcribe(audio.load(path, { rate = 16000 }))
    local command = ("examples/transcribe.lua --device cpu --model %s %s"):format(root, path)
    assert.same({ text, 0 }, { suite.luajit(command) })
  end)

  it("names the file that it misses", function()
    local output, status = suite.luajit("examples/transcribe.lua no.wav")
    assert.equal(1, status)
    suite.assert_contains(output, "no.wav: No such file")
  end)

  local has_model = lfs.attributes((os.getenv("LUMAT_MODELS") or "") .. "/whisper-tiny")
  local with_model = has_model and sounds.recordings[2] and it or pending

  -- bench/transcribe.py compares all five recordings.
  with_model("prints the text that transformers gets from whisper-tiny", function()
    local output = suite.luajit("examples/transcribe.lua --device cpu " .. sounds.recordings[2])
    assert.equal("He was not an ill-disposed young man.", output)
  end)
end)
