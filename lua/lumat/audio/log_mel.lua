--- Whisper's features: a log-mel spectrogram of 16 kHz samples, with 100 frames a second.
local check = require "lumat.check"
local lumat = require "lumat"
local placement = require "lumat.placement"
local sound = require "lumat.audio.sound"
local spectrum = require "lumat.audio.spectrum"

local RATE, SIZE, SHIFT = 16000, 400, 160
local LEAST_POWER, DECADES_KEPT = 1e-10, 8

local BINS = check.kind("a whole number from 1 to " .. SIZE / 2, function(bins)
  return check.SIZE.accepts(bins) and bins <= SIZE / 2
end)
local OPTIONS = { bins = { BINS, 80 } }

--- Unlike Kaldi's, this Hann window is periodic: it would be 0 again one sample after the frame.
local fourier_basis = spectrum.cached(function()
  return spectrum.fourier_basis(SIZE, SIZE, function(position)
    return 0.5 - 0.5 * math.cos(2 * math.pi * position / SIZE)
  end)
end)

-- Slaney's mel scale is linear up to 1 kHz, which is 15 mel, and logarithmic above.
local LOG_STEP = math.log(6.4) / 27
local TOP_MEL = 15 + math.log(RATE / 2 / 1000) / LOG_STEP

--- A row for each filter: triangles of equal area, with corners evenly spaced in mel.
local mel_filters = spectrum.cached(function(bins)
  local function corner(k)
    local mel = TOP_MEL * k / (bins + 1)
    return 1000 * (mel < 15 and mel / 15 or math.exp((mel - 15) * LOG_STEP))
  end
  return spectrum.tabulate(bins, SIZE / 2, function(bin, k)
    local left, right = corner(bin), corner(bin + 2)
    return spectrum.triangle(k * RATE / SIZE, left, corner(bin + 1), right) * 2 / (right - left)
  end)
end)

---@param samples lumat.Matrix
---@param count integer of frames, each of which is centred on its first sample
---@param bins integer
---@return lumat.Matrix
local function log_mel(samples, count, bins)
  local padded = spectrum.mirrored(samples, 1 - SIZE / 2, (count - 1) * SHIFT + SIZE / 2, false)
  local power = spectrum.power(spectrum.frames(padded, count, SIZE, SHIFT), fourier_basis(samples))
  local energies = lumat.linear(power, mel_filters(samples, bins))
  local decades = energies:clamp(LEAST_POWER, math.huge):log() / math.log(10)
  return lumat.maximum(decades, decades:colmax():rowmax() - DECADES_KEPT) / 4 + 1
end

---@param samples lumat.Matrix one row, on a scale of -1 to 1
---@param ... { bins: integer? }|number? the options, or the rate
---@return lumat.Matrix features a row for each 160 samples
return function(samples, ...)
  sound.check_samples("audio.log_mel", samples)
  local bins = check.options("audio.log_mel", OPTIONS, sound.at_16_khz("audio.log_mel", ...)).bins
  local count = math.floor(samples:ncol() / SHIFT)
  return count > 0 and lumat.scope(log_mel, samples, count, bins)
    or lumat.empty(0, bins, placement(samples))
end
