-- fbank, mfcc, deltas and log_mel.
local Folder = require "spec.support.folder"
local audio = require "lumat.audio"
local gradients = require "spec.support.gradients"
local json = require "lumat.json"
local lumat = require "lumat"
local python = require "spec.support.python"
local sounds = require "spec.audio.sounds"
local suite = require "spec.support.suite"

-- Each is tried on the start of a recording, whatever rate it claims.
local VARIANTS = {
  { "fbank", {} },
  { "mfcc", {} },
  { "fbank", { bins = 80, snip_edges = false, high_freq = -400 } },
  { "fbank", { snip_edges = false }, count = 90 },
  { "fbank", { rate = 8000, use_energy = true, window = "hamming", low_freq = 100 } },
  { "fbank", { rate = 22050, window = "blackman", high_freq = 7000, preemphasis = 0 } },
  { "fbank", { frame_length = 4, frame_shift = 12.5, bins = 8, window = "rectangular" } },
  { "mfcc", { bins = 40, ceps = 40, use_energy = false, window = "hanning", cepstral_lifter = 0 } },
  { "mfcc", { round_to_power_of_two = false, window = "sine", remove_dc_offset = false } },
  { "mfcc", { energy_floor = 1e6 } },
}

suite.on_each_device("features", function(device)
  local folder = Folder.new()
  local with_peer = sounds.recordings[1] and python.it or pending

  with_peer("are within 5e-3 of kaldi-native-fbank's on real speech", function()
    local cases = {}
    local function add(kind, opts, path, count)
      cases[#cases + 1] = { kind = kind, opts = opts, path = path, count = count }
    end
    for _, variant in ipairs(VARIANTS) do
      add(variant[1], variant[2], sounds.recordings[1], variant.count or 1700)
    end
    for _, path in ipairs(device == "cpu" and sounds.recordings or {}) do
      add("fbank", {}, path, 1e6)
      add("mfcc", {}, path, 1e6)
    end
    local list = folder:write("cases.json", json.encode(cases))
    python.run("spec/audio/kaldi_features.py", list, folder:path("features.npz"))
    for _, dtype in ipairs(suite.real_dtypes) do
      local placement = { dtype = dtype, device = device }
      local expected = lumat.load(folder:path("features.npz"), placement)
      for k, case in ipairs(cases) do
        local samples, wanted = audio.load(case.path, placement), expected[tostring(k)]
        -- A copy has no rate of its own, so a case can give it any.
        local first = samples:cols(1, math.min(case.count, samples:ncol())):clone()
        local got = audio[case.kind](first, case.opts)
        assert.same({ wanted:shape() }, { got:shape() })
        local difference = (got - wanted):abs():max()
        assert(difference <= 5e-3, ("%g for %s"):format(difference, json.encode(case)))
      end
    end
  end)
end)

suite.on_each_placement("features", function(opts)
  it("of silence are at Kaldi's floor, also with an offset", function()
    local features = audio.fbank(lumat.full(1, 560, 0.25, opts), { use_energy = true })
    assert.same({ 2, 24 }, { features:shape() })
    suite.assert_matrix(math.log(2 ^ -23), features, 1e-6)
  end)

  it("have no rows for less than a frame", function()
    assert.same({ 0, 23 }, { audio.fbank(lumat.ones(1, 399, opts)):shape() })
    local none = audio.mfcc(lumat.ones(1, 0, opts), { snip_edges = false })
    assert.same({ 0, 39 }, { audio.deltas(none):shape() })
  end)

  it("can be computed again after the scope of the first call has ended", function()
    local samples = lumat.matrix(sounds.chord(4000), opts)
    local first = lumat.scope(audio.mfcc, samples, { rate = 4000 })
    suite.assert_matrix(first:totable(), audio.mfcc(samples, { rate = 4000 }))
  end)

  it(
    "of Whisper have a periodic Hann window, which spreads a tone over three frequencies",
    function()
      -- 1 kHz is frequency 25, and only the filters 25 to 28 of 80 reach the frequencies 24 to 26.
      -- A symmetric window would lift their neighbours above the floor, 2 below the peak.
      local tone = (lumat.arange(1, 800, { dtype = "double" }) * (math.pi / 8)):sin():to(opts)
      local frame = audio.log_mel(tone):row(3)
      suite.assert_matrix(
        frame:max() - 2,
        lumat.concat_cols { frame:cols(1, 24), frame:cols(29) },
        1e-6
      )
      assert.same({ 0, 80 }, { audio.log_mel(tone:cols(1, 159)):shape() })
    end
  )

  it("get deltas by Kaldi's filters, with the first and the last frame repeated", function()
    -- The filters are (-2 -1 0 1 2) / 10 and (4 4 1 -4 -10 -4 1 4 4) / 100.
    local x = lumat.matrix({ { 100 }, { 0 }, { 0 }, { 0 }, { 200 } }, opts)
    local expected =
      { { 100, -30, 3 }, { 0, -30, 21 }, { 0, 20, 27 }, { 0, 60, 18 }, { 200, 60, -6 } }
    suite.assert_matrix(expected, audio.deltas(x), 1e-6)
    local simple = audio.deltas(x:rows(4), { order = 1, window = 1 })
    suite.assert_matrix({ { 0, 100 }, { 200, 100 } }, simple)
  end)
end)

gradients.in_double("features", function()
  it("have gradients", function()
    local samples = lumat.randn(1, 20)
    local opts = { rate = 400, bins = 3, ceps = 2, snip_edges = false }
    gradients.assert_right(function()
      return audio.deltas(audio.mfcc(samples, opts))
    end, { samples })
  end)
end)

suite.on_cpu("features", function()
  it("take the rate that audio.load gives after the samples", function()
    local samples = lumat.randn(1, 500)
    suite.assert_matrix(audio.fbank(samples, { rate = 8000 }):totable(), audio.fbank(samples, 8000))
    suite.assert_matrix(audio.log_mel(samples):totable(), audio.log_mel(samples, 16000))
    suite.assert_fails(function()
      audio.log_mel(samples, 8000)
    end, "the rate must be 16000 Hz, got 8000")
  end)

  local folder = Folder.new()

  it("take the rate that loaded and resampled samples remember, also in views", function()
    local path = folder:write("a.wav", sounds.wav(sounds.chord(48000), { rate = 48000 }))
    local samples, opts = audio.load(path), { bins = 5 }
    local expected = audio.fbank(samples:clone(), { bins = 5, rate = 48000 })
    assert.equal(8, expected:nrow())
    suite.assert_matrix(expected:totable(), audio.fbank(audio.load(path), opts))
    suite.assert_matrix(expected:totable(), audio.fbank(audio.each(path)(), opts))
    assert.equal(3, audio.mfcc(samples:cols(2401)):nrow())
    assert.equal(8, audio.fbank(audio.resample(samples, 48000, 8000), opts):nrow())
    local pieces = { samples, samples }
    local joined = audio.split(function()
      return table.remove(pieces)
    end, 1e6)()
    assert.equal(18, audio.fbank(joined, opts):nrow())
    suite.assert_fails(function()
      audio.fbank(samples, { rate = 16000 })
    end, "the samples are at 48000 Hz, not 16000")
    suite.assert_fails(function()
      audio.log_mel(samples, opts)
    end, "the rate must be 16000 Hz, got 48000")
  end)

  it("of Whisper are the same for each period of a long sound, with one floor", function()
    local period = lumat.randn(1, 7 * 160)
    local periods = (lumat.ones(300, 1) * period):reshape(1, 300 * period:ncol())
    local features = audio.log_mel(lumat.concat_cols { periods, lumat.zeros(1, 200000) })
    suite.assert_near(0, (features:rows(8, 2000) - features:rows(15, 2007)):abs():max(), 1e-5)
    suite.assert_matrix(features:max() - 2, features:rows(3300), 1e-6)
  end)

  it("of Whisper take little more memory than twice their own", function()
    local output = suite.output_of [[
      local lumat = require "lumat"
      local samples = lumat.zeros(1, 300 * 16000, { device = "cpu" })
      local features = require("lumat.audio").log_mel(samples)
      print((lumat.memory("cpu").peak - 4 * samples:ncol()) / (4 * 80 * features:nrow()))
    ]]
    suite.assert_near(2, tonumber(output), 1)
  end)

  it("name the mistake in their arguments", function()
    local row = lumat.ones(1, 500)
    for cause, arguments in pairs {
      ["samples must be one row of floats or doubles, got a 500x1 matrix"] = { row:trans() },
      ["floats or doubles, got 1x500 int"] = { row:to { dtype = "int" } },
      ['unknown option "dither"'] = { row, { dither = 1 } },
      ["window must be one of blackman, hamming"] = { row, { window = "hann" } },
      ["frame_shift in milliseconds"] = { row, { frame_length = 0.025 } },
      ["may have 2 to 4096"] = { row, { rate = 1e9 } },
      ["only 256 frequencies"] = { row, { bins = 1e12 } },
      ["20 to 9000 Hz"] = { row, { high_freq = 9000 } },
      ["ceps is 40, but there are only 23 bins"] = { row, { ceps = 40 } },
    } do
      suite.assert_fails(function()
        audio.mfcc(unpack(arguments))
      end, "features_spec.lua:", "audio.mfcc: ", cause)
    end
  end)
end)
