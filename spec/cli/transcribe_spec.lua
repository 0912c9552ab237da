local Program = require "spec.cli.program"
local models = require "lumat.models"
local pretrained = require "spec.support.pretrained"
local sounds = require "spec.audio.sounds"
local suite = require "spec.support.suite"
local tiny_whisper = require "spec.models.tiny_whisper"

suite.on_cpu("lumat transcribe", function()
  local program = Program.new()

  local function small_model()
    local root = tiny_whisper.write(program:folder("model"), nil, tiny_whisper.TIMED)
    local sound = program:write(
      "sound.wav",
      sounds.wav(tiny_whisper.sweep(20000):totable()[1], { rate = 8000 })
    )
    return models.load(root, { device = "cpu" }), sound
  end

  it("prints the text of a file of any rate, and names one that it misses", function()
    local model, sound = small_model()
    local text = model:transcribe(sound, { language = "fr", task = "translate" })
    assert.equal(
      text .. "\n",
      program:output("lumat transcribe model sound.wav --language fr --translate")
    )
    program:assert_fails("lumat transcribe model no.wav", "no.wav: No such file")
  end)

  it("prints a subtitle for each segment", function()
    local model, sound = small_model()
    local expected, _, segments = {}, select(2, model:transcribe(sound, { timestamps = true }))
    for k, segment in ipairs(segments) do
      local times = ("00:00:%06.3f --> 00:00:%06.3f")
        :format(segment.start, segment.stop)
        :gsub("%.", ",")
      expected[k] = ("%d\n%s\n%s\n\n"):format(k, times, segment.text)
    end
    assert(#expected > 1)
    assert.equal(table.concat(expected), program:output("lumat transcribe model sound.wav --srt"))
  end)

  it("sends none of the model's escape codes", function()
    small_model()
    -- In a vocabulary of bytes, these letters stand for the codes 27, 7, 10, 13 and others.
    program:output [[sed -i 's/"\([a-h]\)":/"\1ěćĊĊč":/g' model/tokenizer.json]]
    for _, option in ipairs { "", "--srt" } do
      local output = program:output("lumat transcribe model sound.wav " .. option)
      suite.assert_contains(output, "\u{FFFD}")
      Program.assert_harmless(output)
    end
  end)

  -- bench/models/transcribe.py compares all five recordings.
  local with_model = sounds.recordings[2] and pretrained.it_with("whisper-tiny") or pending
  with_model("prints the text that transformers gets from whisper-tiny", function()
    local command = ("lumat transcribe %s %s"):format(
      pretrained.path("whisper-tiny"),
      sounds.recordings[2]
    )
    assert.equal("He was not an ill-disposed young man.\n", program:output(command))
  end)
end)
