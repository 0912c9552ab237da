-- Sound files that are joined, lack a length or are damaged. LUMAT_MIXTURES sets the number of
-- random files that are compared with ffmpeg, and LUMAT_FUZZ_SEED their seed.
local Folder = require "spec.support.folder"
local audio = require "lumat.audio"
local bytes = require "spec.support.bytes"
local lfs = require "lfs"
local lumat = require "lumat"
local sounds = require "spec.audio.sounds"
local suite = require "spec.support.suite"

local MIXTURES = tonumber(os.getenv("LUMAT_MIXTURES") or "") or 40
local SEED = tonumber(os.getenv("LUMAT_FUZZ_SEED") or "") or 1
local MP3_FRAME = 576 -- samples, at 16 kHz

-- Noise, and then near silence: a length that is estimated from the first frame is too short.
local function burst(count)
  lumat.seed(1)
  local samples = lumat.randn(1, count, { device = "cpu" }) / 9
  samples:cols(2001):copy(samples:cols(2001) / 999)
  return samples:totable()[1]
end

local function ape_tag(content)
  local function frame(flags)
    return "APETAGEX" .. bytes.of("uint32_t", { 2000, #content + 32, 0, flags, 0, 0 })
  end
  return frame(0xA0000000) .. content .. frame(0x80000000)
end

local ID3V1 = "TAG" .. ("title"):rep(25)
local ID3V2 = "ID3\3\0\0\0\0\1\0" .. ("\0"):rep(128)

-- The pages of an Ogg file.
local function pages_of(content)
  local pages, start = {}, 1
  while start <= #content do
    local next_start = content:find("OggS", start + 1, true) or #content + 1
    pages[#pages + 1], start = content:sub(start, next_start - 1), next_start
  end
  return pages
end

suite.on_cpu("a sound file", function()
  local folder = Folder.new()
  local LENGTH = 64000
  local values, files = burst(LENGTH), {}
  for _, format in ipairs { "mp3", "vorbis", "opus", "flac", "aiff", "extensible" } do
    files[format] = sounds.in_format(format, values)
  end
  local without_xing = files.mp3:sub((files.mp3:find(files.mp3:sub(1, 2), 5, true)))

  local function load(content, opts)
    return (audio.load(folder:write("sound", content), opts))
  end

  local function assert_refused(content, cause)
    suite.assert_fails(function()
      load(content)
    end, folder:path("sound") .. ": ", cause)
  end

  it("of MP3 is whole without a Xing header, also within a WAV", function()
    local exact = load(files.mp3)
    assert.equal(LENGTH, exact:ncol())
    local format = bytes.of("uint16_t", { 0x55, 1, 16000, 0, 4000, 0, 1, 0 })
    local wav_header = "RIFF\0\0\0\0WAVEfmt \16\0\0\0" .. format .. "data\0\0\0\0"
    for _, content in ipairs { without_xing, wav_header .. without_xing } do
      -- Only the header tells of LAME's delay.
      local samples = load(content):cols(1106, 1105 + LENGTH)
      suite.assert_near(0, (samples - exact):abs():max(), 1e-6)
    end
  end)

  for format in pairs(files) do
    it("gives both of two joined files: " .. format, function()
      local one, both = load(files[format]), load(files[format]:rep(2))
      local delay = format == "mp3" and MP3_FRAME + 1105 or 0 -- the second header, and LAME's own
      suite.assert_near(2 * LENGTH + delay, both:ncol(), format == "mp3" and MP3_FRAME or 0)
      for _, done in ipairs { 0, LENGTH + delay } do
        suite.assert_near(0, (both:cols(done + 1, done + LENGTH) - one):abs():max(), 1e-6)
      end
    end)
  end

  it("takes no tag, padding or unfinished frame for sound", function()
    local length = load(without_xing):ncol()
    local with_frames = ape_tag(without_xing:sub(1, 2000))
    for _, tags in ipairs { ID3V1, ID3V2, ID3V2 .. ("\0"):rep(999), with_frames .. ID3V1 } do
      assert.equal(2 * length, load(ID3V2 .. (without_xing .. tags):rep(2)):ncol())
    end
    for _, rest in ipairs { "LYRICSBEGIN" .. ID3V1, ("\0"):rep(1e5), without_xing:sub(1, 20) } do
      assert.equal(length, load(without_xing .. rest):ncol())
    end
    for _, format in ipairs { "vorbis", "flac", "extensible" } do
      assert.equal(2 * LENGTH, load((ID3V2 .. files[format] .. ID3V1):rep(2)):ncol(), format)
    end
  end)

  it("needs opts.rate if its parts have different rates", function()
    local chord = sounds.chord(16000)
    local content = sounds.wav(sounds.chord(8000), { rate = 8000, bits = 24 }):rep(2)
      .. sounds.wav(chord)
      .. sounds.wav(sounds.chord(48000), { rate = 48000 })
    assert_refused(content, "its parts are at 8000 and 16000 Hz; give opts.rate")
    local samples = load(content, { rate = 16000 }):reshape(4, #chord)
    suite.assert_matrix({ chord, chord, chord, chord }, samples, 1e-4)
  end)

  it("is refused if its parts have different formats", function()
    assert_refused(files.mp3 .. files.opus, "another format is joined to it at byte " .. #files.mp3)
    assert_refused(files.vorbis .. files.mp3, "another format")
  end)

  for _, format in ipairs { "vorbis", "opus" } do
    it("is refused if a page is damaged, missing or cut: " .. format, function()
      local whole, pages = files[format], pages_of(files[format])
      local last = #whole - #pages[#pages]
      assert_refused(whole:sub(1, last - 9) .. "damaged!" .. whole:sub(last), "wrong checksum")
      assert_refused(whole:sub(1, -2), "cut off: it ends before its last page does")
      assert_refused(whole:sub(1, last), "it ends before its last page does")
      assert_refused(whole:sub(1, last) .. whole, "a page is missing at byte " .. last)
      table.remove(pages, #pages - 1)
      assert_refused(table.concat(pages), "a page is missing")
    end)
  end

  it("is refused if frames of MP3 or FLAC are damaged or missing", function()
    assert_refused(files.mp3:sub(1, -1000), "cut off: its header announces")
    local hole = without_xing:sub(1, 999) .. ("\0"):rep(999) .. without_xing:sub(1999)
    assert_refused(hole, "there is no frame at byte")
    assert_refused(files.flac:match("^(.*)\xFF\xF8\xC5\x08\x08"), "ends after 32768 of 64000")
  end)

  it("is refused if far more follows than a WAV's header announces", function()
    assert_refused(sounds.wav(values, { riff_size = 236, data_size = 200 }), "127800 bytes follow")
  end)
end)

suite.on_cpu("random mixtures of MP3, Vorbis and Opus", function()
  local folder = Folder.new()

  local function ffmpeg(arguments)
    local command = "cd %s && env -u LD_PRELOAD ffmpeg -nostdin -y -v fatal -max_error_rate 1 %s"
    assert.equal(0, os.execute(command:format(folder.root, table.concat(arguments, " "))))
  end

  local function pick(list)
    return list[math.random(#list)]
  end

  -- `rate` is the one that ffmpeg decodes to, and `frame` the most samples of a frame.
  local KINDS = {
    { "-ar 44100 -ac 2 -f mp3", rate = 44100, frame = 1152, is_mp3 = true },
    { "-ar 22050 -f mp3", rate = 22050, frame = 576, is_mp3 = true },
    { "-ar 32000 -c:a libvorbis -f ogg", rate = 32000, frame = 1024 },
    { "-ac 2 -c:a libopus -f ogg", rate = 48000, frame = 960 },
  }

  local function encode_parts()
    local arguments = { "-f lavfi -i anoisesrc=seed=1,afade=out:d=0.4" }
    for k, kind in ipairs(KINDS) do
      for number = 1, 6 do
        local mp3 = "%s -write_xing %d -id3v2_version %d -write_id3v1 %d"
        local rate_control = number <= 4 and "-q:a " .. math.random(9) or "-b:a 64k"
        arguments[#arguments + 1] = ("-t %.3f -metadata title=x %s %s %d.%d"):format(
          0.3 + math.random(),
          kind[1],
          kind.is_mp3 and mp3:format(rate_control, number % 2, pick { 0, 3, 4 }, pick { 0, 1 })
            or "",
          k,
          number
        )
      end
    end
    ffmpeg(arguments)
  end

  local function compare(count)
    local cases, inputs, outputs = {}, {}, {}
    for k = 1, count do
      local number, parts = math.random(#KINDS), {}
      for p = 1, math.random(4) do
        parts[p] = folder:read(number .. "." .. math.random(6))
      end
      local samples, rate = audio.load(folder:write("mixture" .. k, table.concat(parts)))
      local kind = KINDS[number]
      cases[k] = { samples:ncol() * kind.rate / rate, #parts * kind.frame }
      inputs[k] = ("-f %s -i mixture%d"):format(kind.is_mp3 and "mp3" or "ogg", k)
      outputs[k] = ("-map %d -ac 1 -f u8 decoded%d"):format(k - 1, k)
    end
    ffmpeg { table.concat(inputs, " "), table.concat(outputs, " ") }
    for k, case in ipairs(cases) do
      suite.assert_near(lfs.attributes(folder:path("decoded" .. k), "size"), unpack(case))
    end
  end

  it("have as many samples as ffmpeg gives, within a frame for each part", function()
    math.randomseed(SEED)
    for done = 0, MIXTURES - 1, 40 do
      encode_parts()
      compare(math.min(40, MIXTURES - done))
    end
  end)
end)
