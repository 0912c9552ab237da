-- Reading and resampling sound.
local Folder = require "spec.support.folder"
local audio = require "lumat.audio"
local bytes = require "spec.support.bytes"
local lumat = require "lumat"
local sounds = require "spec.audio.sounds"
local suite = require "spec.support.suite"

local CHORD = sounds.chord(16000)

suite.on_cpu("audio.load", function()
  local folder = Folder.new()

  local function load(content, opts)
    return audio.load(folder:write("sound", content), opts)
  end

  local function assert_refused(content, cause, opts)
    suite.assert_fails(function()
      load(content, opts)
    end, "sound_spec.lua:", "audio.load: " .. folder:path("sound") .. ": ", cause)
  end

  it("gives the same samples for each depth of WAV, within its precision", function()
    for _, bits in ipairs { 8, 16, 24, 32 } do
      local samples, rate = load(sounds.wav(CHORD, { bits = bits }), { dtype = "double" })
      suite.assert_matrix({ CHORD }, samples, 2 ^ -bits)
      assert.equal(16000, rate)
    end
    suite.assert_matrix({ CHORD }, (load(sounds.wav(CHORD, { bits = 32, real = true }))))
    local doubles = sounds.wav(CHORD, { bits = 64, real = true })
    suite.assert_matrix({ CHORD }, (load(doubles, { dtype = "double" })))
  end)

  it("reads FLAC and other formats, whatever the file's name", function()
    for _, format in ipairs { "flac", "aiff", "sphere", "extensible" } do
      suite.assert_matrix({ CHORD }, load(sounds.in_format(format, CHORD)), 2 ^ -14)
    end
  end)

  it("averages the channels, or takes one", function()
    local stereo = sounds.wav({ -1, 0.5, 0.25, 0.75 }, { channels = 2 })
    suite.assert_matrix({ { -0.25, 0.5 } }, (load(stereo)))
    suite.assert_matrix({ { 0.5, 0.75 } }, (load(stereo, { channel = 2 })))
    assert_refused(stereo, "no channel 3, only 2", { channel = 3 })
  end)

  it("resamples to the rate that is asked for", function()
    for _, stored in ipairs { 8000, 44100, 48000 } do
      local content = sounds.wav(sounds.chord(stored), { rate = stored, bits = 24 })
      assert.equal(stored, select(2, load(content)))
      local samples, rate = load(content, { rate = 16000 })
      suite.assert_matrix({ CHORD }, samples, 2e-5)
      assert.equal(16000, rate)
    end
  end)

  it(
    "gives all samples of a WAV that was written to a pipe, whose sizes are placeholders",
    function()
      local largest = 2 ^ 32 - 1
      local sizes =
        { { 0, 0 }, { 36, 0 }, { largest, 0 }, { largest, largest }, { 0x7FFFF024, 0x7FFFF000 } }
      for _, size in ipairs(sizes) do
        local content = sounds.wav(CHORD, { riff_size = size[1], data_size = size[2] })
        suite.assert_matrix({ CHORD }, load(content), 2 ^ -16)
      end
    end
  )

  it("takes no other chunk for samples", function()
    suite.assert_matrix({ { 0.5 } }, (load(sounds.wav({ 0.5 }, { note = "odd" }))))
    assert.same({ 1, 0 }, { load(sounds.wav({}, { note = "odd" }), { rate = 8000 }):shape() })
  end)

  it("gives the samples that are left in a cut WAV", function()
    local content = sounds.wav(CHORD):sub(1, 44 + 2 * 700 + 1)
    suite.assert_matrix({ { unpack(CHORD, 1, 700) } }, load(content), 2 ^ -16)
  end)

  it("names the file and the cause when it cannot read on", function()
    assert_refused("", "the file is empty")
    assert_refused(sounds.wav(CHORD):sub(1, 30), "the header is damaged or cut off")
    assert_refused(sounds.in_format("flac", CHORD):sub(1, -100), "cut off after 0 samples")
    assert_refused("one,two,three\n1,2,3\n", "not a sound file")
    for path, cause in pairs { [folder.root] = "Is a directory", ["no.wav"] = "No such file" } do
      suite.assert_fails(function()
        audio.load(path)
      end, path .. ": " .. cause)
    end
  end)

  it("names what libsndfile lacks in a sound WAV", function()
    local wav = sounds.wav { 0.5, 0.25, 0, 1 }
    assert_refused(wav:sub(1, 12) .. wav:sub(37) .. wav:sub(13, 36), '"data" chunk comes before')
    assert_refused(wav:sub(1, 32) .. "\8\0\64\0" .. wav:sub(37), "integers of 64 bits")
    assert_refused(wav:sub(1, 20) .. "\0\x20" .. wav:sub(23), "libsndfile lacks its encoding")
  end)

  it("refuses by its header a small file that decodes to too much", function()
    local flac = sounds.in_format("flac", CHORD)
    local function announcing(length)
      return flac:sub(1, 22) .. bytes.big_endian("uint32_t", { length }) .. flac:sub(27)
    end
    assert_refused(announcing(6 * 3600 * 16000), "at least 1382.4 MB, past the limit")
    assert_refused(
      announcing(3600 * 16000),
      "at least 1382.4 MB",
      { rate = 48000, dtype = "double" }
    )
    assert_refused(announcing(3600 * 48000), "ends after 1600 of")

    finally(function()
      lumat.set_decoded_limit(nil)
    end)
    lumat.set_decoded_limit(4 * #CHORD - 1)
    assert_refused(announcing(0), "past the limit") -- which means that the length is unknown
    assert.equal(#CHORD, audio.each(folder:path("sound"))():ncol())
  end)

  it("gives what audio.each gives in pieces, and audio.resample all at once", function()
    local content = sounds.wav(CHORD, { riff_size = 0, data_size = 0 })
    local path = folder:write("long.wav", content .. content:sub(45):rep(90))
    local opts, pieces = { rate = 11025, quality = "fastest" }, {}
    for piece, rate in audio.each(path, opts) do
      pieces[#pieces + 1] = piece
      assert.equal(11025, rate)
    end
    assert.equal(3, #pieces)
    local whole = audio.resample(audio.load(path), 16000, 11025, { quality = "fastest" })
    assert.equal(math.ceil(91 * 1102.5), whole:ncol())
    suite.assert_near(0, (lumat.concat_cols(pieces) - whole):abs():max(), 1e-6)
    suite.assert_near(0, (audio.load(path, opts) - whole):abs():max(), 1e-6)
  end)
end)

suite.on_each_placement("sound", function(opts)
  local folder = Folder.new()

  it("is loaded and resampled with the dtype and device that are asked for", function()
    local path = folder:write("high.wav", sounds.wav(sounds.chord(22050), { rate = 22050 }))
    local samples = audio.resample(audio.load(path, opts), 22050, 16000, { quality = "medium" })
    assert.same(opts, { dtype = samples:dtype(), device = samples:device() })
    suite.assert_matrix({ CHORD }, samples, 1e-4)
  end)

  it("loses the frequencies that a lower rate cannot hold", function()
    local tone = (lumat.arange(1, 4800, opts) * (2 * math.pi * 9000 / 48000)):sin()
    suite.assert_matrix(0, audio.resample(tone, 48000, 16000):cols(400, 1200), 1e-3)
  end)

  it("is split in its pauses, whether it comes whole or in pieces", function()
    local samples = lumat.arange(1, 2500, opts)
    samples:cols(801, 820):fill(0)
    samples:cols(1701, 1720):fill(0)
    local done = 0
    local function next_piece()
      done = done + 250
      return done <= 2500 and samples:cols(done - 249, done) or nil
    end
    for _, source in ipairs { samples, next_piece } do
      local stretches = {}
      for stretch in audio.split(source, 1000) do
        stretches[#stretches + 1] = stretch
      end
      assert.equal(3, #stretches)
      suite.assert_near(810, stretches[1]:ncol(), 5)
      suite.assert_near(790, stretches[3]:ncol(), 5)
      suite.assert_matrix(samples:totable(), lumat.concat_cols(stretches))
    end
  end)

  it("is split to any length", function()
    for longest = 1, 9 do
      local total = 0
      for stretch in audio.split(lumat.ones(1, 20, opts), longest) do
        assert(stretch:ncol() >= 1 and stretch:ncol() <= longest)
        total = total + stretch:ncol()
      end
      assert.equal(20, total)
    end
  end)

  it("is not resampled by an extreme factor", function()
    suite.assert_fails(function()
      audio.resample(lumat.ones(1, 9, opts), 16, 16000)
    end, "audio.resample: cannot resample from 16 to 16000 Hz")
  end)
end)
