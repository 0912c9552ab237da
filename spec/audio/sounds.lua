-- Sound files for specs: WAV put together byte by byte, and other formats written by libsndfile.
local bytes = require "spec.support.bytes"
local ffi = require "ffi"
local lfs = require "lfs"
local suite = require "spec.support.suite"

local sounds = {}

-- Real speech, from the package pocketsphinx-testdata. The list is empty without it.
sounds.recordings = {}
for _, number in ipairs { 870, 880, 890, 920, 930 } do
  local path = "/usr/share/pocketsphinx/test/data/librivox/"
    .. ("sense_and_sensibility_01_austen_64kb-0%d.wav"):format(number)
  sounds.recordings[#sounds.recordings + 1] = lfs.attributes(path) and path
end

-- A tenth of a second of two tones that fade in and out, and so have no high frequencies.
function sounds.chord(rate)
  local values = {}
  for k = 1, rate / 10 do
    local angle = 2 * math.pi * (k - 1) / rate
    values[k] = math.sin(5 * angle) ^ 2
      * (0.5 * math.sin(440 * angle) + 0.3 * math.cos(3000 * angle))
  end
  return values
end

local function encoded(values, bits, is_real)
  local parts = {}
  for k, value in ipairs(values) do
    local whole = math.floor(value * 2 ^ (bits - 1) + 0.5) + (bits == 8 and 128 or 0)
    parts[k] = is_real and bytes.of(bits == 32 and "float" or "double", { value })
      or bytes.of("int32_t", { whole }):sub(1, bits / 8)
  end
  return table.concat(parts)
end

local function chunk(name, content, size)
  return name .. bytes.of("uint32_t", { size or #content }) .. content .. ("\0"):rep(#content % 2)
end

-- The channels of `values` are interleaved. `opts` may have rate, bits, real and channels; a `note`
-- to put before and after the samples; and a false riff_size and data_size.
function sounds.wav(values, opts)
  opts = opts or {}
  local rate, bits, channels = opts.rate or 16000, opts.bits or 16, opts.channels or 1
  local format = bytes.of("uint16_t", { opts.real and 3 or 1, channels })
    .. bytes.of("uint32_t", { rate, rate * channels * bits / 8 })
    .. bytes.of("uint16_t", { channels * bits / 8, bits })
  local note = opts.note and chunk("note", opts.note) or ""
  local data = chunk("data", encoded(values, bits, opts.real), opts.data_size)
  return chunk("RIFF", "WAVE" .. chunk("fmt ", format) .. note .. data .. note, opts.riff_size)
end

ffi.cdef [[
  typedef struct { int64_t frames; int rate, channels, format, sections, seekable; } SoundInfo;
  void* sf_open(const char* path, int mode, SoundInfo* info);
  int64_t sf_writef_double(void* file, const double* values, int64_t frames);
  int sf_close(void* file);
]]
local SFM_WRITE = 0x20
local FORMATS = {
  flac = 0x170002,
  aiff = 0x020002,
  sphere = 0x070002,
  extensible = 0x130003,
  mp3 = 0x230082,
  vorbis = 0x200060,
  opus = 0x200064,
}

-- One channel at 16 kHz.
function sounds.in_format(format, values)
  local library, path = ffi.load("libsndfile.so.1"), os.tmpname()
  local file = library.sf_open(path, SFM_WRITE, ffi.new("SoundInfo", 0, 16000, 1, FORMATS[format]))
  assert(library.sf_writef_double(file, ffi.new("double[?]", #values, values), #values) == #values)
  library.sf_close(file)
  local content = suite.read_file(path)
  os.remove(path)
  return content
end

return sounds
