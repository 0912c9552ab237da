--- fbank and mfcc, as Kaldi computes them without dither.
local check = require "lumat.check"
local lumat = require "lumat"
local matrices = require "lumat.audio.kaldi_matrices"
local placement = require "lumat.placement"
local sound = require "lumat.audio.sound"
local spectrum = require "lumat.audio.spectrum"

local features = {}

local SCALE = 32768 -- Kaldi's samples are 16-bit integers
local LEAST_ENERGY = 2 ^ -23
local LONGEST_FRAME = 4096 -- the Fourier basis grows with its square
local BLOCK_SAMPLES = 2 ^ 18 -- in the frames that are analysed together

local WINDOW = check.kind(
  "one of " .. table.concat(check.sorted_keys(matrices.WINDOWS), ", "),
  function(name)
    return matrices.WINDOWS[name] ~= nil
  end
)
local NUMBER = check.kind("a number", function(value)
  return type(value) == "number" and math.abs(value) < math.huge
end)

---@param options lumat.OptionList
---@return lumat.OptionList options
local function with_shared(options)
  options.rate = { check.POSITIVE }
  options.bins = { check.SIZE, 23 }
  options.frame_length = { check.POSITIVE, 25 }
  options.frame_shift = { check.POSITIVE, 10 }
  options.snip_edges = { check.BOOLEAN, true }
  options.remove_dc_offset = { check.BOOLEAN, true }
  options.preemphasis = { check.FRACTION, 0.97 }
  options.window = { WINDOW, "povey" }
  options.round_to_power_of_two = { check.BOOLEAN, true }
  options.low_freq = { check.NOT_NEGATIVE, 20 }
  options.high_freq = { NUMBER, 0 }
  options.energy_floor = { check.NOT_NEGATIVE, 0 }
  return options
end

local FBANK_OPTIONS = with_shared { use_energy = { check.BOOLEAN, false } }
local MFCC_OPTIONS = with_shared {
  use_energy = { check.BOOLEAN, true },
  ceps = { check.SIZE, 13 },
  cepstral_lifter = { check.NOT_NEGATIVE, 22 },
}

--- The options, and what follows from them: a frame's `size` and `shift` in samples, the `points`
--- of its Fourier transform, and the `top` of the filters in hertz.
---@param call string
---@param known lumat.OptionList
---@param samples lumat.Matrix
---@param opts? table|number or the rate, which audio.load gives after the samples
---@return table
local function settings_of(call, known, samples, opts, ...)
  sound.check_samples(call, samples)
  if type(opts) == "number" then
    opts = { rate = opts }
  end
  local settings = check.options(call, known, opts, ...)
  settings.rate = sound.rate_of(call, samples, settings.rate)
  local size = math.floor(settings.rate * 0.001 * settings.frame_length)
  local shift = math.floor(settings.rate * 0.001 * settings.frame_shift)
  if size < 2 or size > LONGEST_FRAME or shift < 1 or shift > BLOCK_SAMPLES then
    local format = "frames have %.0f samples and are %.0f apart, but may have 2 to %d and be 1 to "
      .. "%d apart; rate is in hertz, and frame_length and frame_shift in milliseconds"
    check.fail(call, format, size, shift, LONGEST_FRAME, BLOCK_SAMPLES)
  end
  local points = settings.round_to_power_of_two and 2 ^ select(2, math.frexp(size - 1)) or size
  if settings.bins > points / 2 then
    check.fail(call, "bins is %.0f, but a frame has only %d frequencies", settings.bins, points / 2)
  end
  local highest = settings.rate / 2
  local top = settings.high_freq > 0 and settings.high_freq or highest + settings.high_freq
  if settings.low_freq >= top or top > highest then
    local format = "low_freq and high_freq give %g to %g Hz, which is no range within 0 to %g"
    check.fail(call, format, settings.low_freq, top, highest)
  end
  settings.size, settings.shift, settings.points, settings.top = size, shift, points, top
  return settings
end

---@param samples lumat.Matrix from the start of the first frame
---@param count integer of frames
---@param settings table
---@return lumat.Matrix
local function analyse(samples, count, settings)
  local size, points = settings.size, settings.points
  local frames = spectrum.frames(samples, count, size, settings.shift)
  if settings.remove_dc_offset then
    frames = frames - frames:rowmean()
  end
  local previous = lumat.concat_cols { frames:col(1), frames:cols(1, size - 1) }
  local emphasized = lumat.add(frames, previous, SCALE, -settings.preemphasis * SCALE)
  local basis = matrices.fourier_basis(frames, size, points, settings.window)
  local filters = matrices.mel_filters(
    frames,
    settings.bins,
    points,
    settings.rate,
    settings.low_freq,
    settings.top
  )
  local energies = lumat.linear(spectrum.power(emphasized, basis), filters)
  local result = energies:clamp(LEAST_ENERGY, math.huge):log()
  if settings.ceps then
    local lifter = settings.cepstral_lifter
    result =
      lumat.linear(result, matrices.cosine_transform(frames, settings.ceps, settings.bins, lifter))
  end
  if not settings.use_energy then
    return result
  end
  local floor = math.max(LEAST_ENERGY, settings.energy_floor)
  local energy = ((frames:rownorm() * SCALE) ^ 2):clamp(floor, math.huge):log()
  -- It replaces the first cepstral coefficient, but no filter.
  return lumat.concat_cols { energy, result:cols(settings.ceps and 2 or 1) }
end

---@param samples lumat.Matrix
---@param settings table
---@return lumat.Matrix
local function analyse_in_blocks(samples, settings)
  local size, shift = settings.size, settings.shift
  local count = math.floor((samples:ncol() - size) / shift) + 1
  if not settings.snip_edges then
    count = math.floor((samples:ncol() + math.floor(shift / 2)) / shift)
    local first = 1 + math.floor(shift / 2) - math.floor(size / 2)
    local last = first + (count - 1) * shift + size - 1
    samples = count > 0 and spectrum.mirrored(samples, first, last, true) or samples
  end
  local ncol = settings.ceps or settings.bins + (settings.use_energy and 1 or 0)
  local blocks = { lumat.empty(0, ncol, placement(samples)) }
  local per_block = math.ceil(BLOCK_SAMPLES / math.max(size, shift))
  for done = 0, count - 1, per_block do
    local rest = samples:cols(done * shift + 1)
    blocks[#blocks + 1] = lumat.scope(analyse, rest, math.min(per_block, count - done), settings)
  end
  return lumat.concat_rows(blocks)
end

--- The logarithms of the energies in mel filters, with a row for each frame.
---@param samples lumat.Matrix one row, on a scale of -1 to 1
---@param opts? audio.FbankOptions|number or only the rate
---@return lumat.Matrix
function features.fbank(samples, opts, ...)
  local settings = settings_of("audio.fbank", FBANK_OPTIONS, samples, opts, ...)
  return lumat.scope(analyse_in_blocks, samples, settings)
end

--- Mel-frequency cepstral coefficients, with a row for each frame.
---@param samples lumat.Matrix one row, on a scale of -1 to 1
---@param opts? audio.MfccOptions|number or only the rate
---@return lumat.Matrix
function features.mfcc(samples, opts, ...)
  local settings = settings_of("audio.mfcc", MFCC_OPTIONS, samples, opts, ...)
  if settings.ceps > settings.bins then
    check.fail(
      "audio.mfcc",
      "ceps is %.0f, but there are only %d bins",
      settings.ceps,
      settings.bins
    )
  end
  return lumat.scope(analyse_in_blocks, samples, settings)
end

return features
