-- Feeds audio.load damaged files, as spec/io/fuzz_spec.lua does for matrices, and under the same
-- variables LUMAT_FUZZ_SECONDS and LUMAT_FUZZ_SEED.
local Folder = require "spec.support.folder"
local audio = require "lumat.audio"
local mutate = require "spec.support.mutator"
local sounds = require "spec.audio.sounds"
local suite = require "spec.support.suite"

local ROUNDS = 1000
local SECONDS = tonumber(os.getenv("LUMAT_FUZZ_SECONDS") or "")
local SEED = tonumber(os.getenv("LUMAT_FUZZ_SEED") or "") or 1
local WORDS = {
  "RIFF",
  "RIFX",
  "RF64",
  "WAVE",
  "fmt ",
  "data",
  "LIST",
  "fLaC",
  "OggS",
  "ID3",
  "TAG",
  "APETAGEX",
  "\0\0\0\0",
  "\1\0",
}

suite.on_cpu("damaged sound files", function()
  local folder = Folder.new()

  it("are loaded or refused by name", function()
    local values = { unpack(sounds.chord(16000), 801, 860) }
    local inputs = {
      sounds.wav(values),
      sounds.wav(values, { bits = 8, rate = 8000, note = "odd" }),
      sounds.wav(values, { bits = 24, channels = 3, rate = 44100 }),
      sounds.wav(values, { bits = 32, real = true, channels = 2 }),
      sounds.wav(values, { riff_size = 0, data_size = 0, note = "even" }),
      sounds.in_format("extensible", values),
      sounds.in_format("flac", values),
      sounds.in_format("mp3", values):rep(2),
      sounds.in_format("opus", values):rep(2),
      sounds.wav(values):rep(2),
    }
    math.randomseed(SEED)
    local start, rounds, loaded = os.clock(), 0, 0
    repeat
      rounds = rounds + 1
      local content = mutate(inputs, WORDS)
      local path = folder:write("sound", content)
      local opts = rounds % 8 == 0 and { rate = 16000, quality = "fastest" } or nil
      local loads, result = pcall(audio.load, path, opts)
      local is_sound = loads and result:nrow() == 1
        or result:find(path .. ": ", 1, true)
        or result:find("cannot resample from")
      assert(is_sound, ("round %d: %s\ninput: %q"):format(rounds, result, content))
      loaded = loaded + (loads and 1 or 0)
    until SECONDS and os.clock() - start >= SECONDS or not SECONDS and rounds == ROUNDS
    assert(loaded > rounds / 100 and loaded < rounds, "the damage is too heavy or too light")
  end)
end)
