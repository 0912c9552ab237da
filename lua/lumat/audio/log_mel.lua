--- Whisper's features: a log-mel spectrogram of 16 kHz samples, with 100 frames a second.
local check = require "lumat.check"
local lumat = require "lumat"
local placement = require "lumat.placement"
local sound = require "lumat.audio.sound"
local spectrum = require "lumat.audio.spectrum"

local RATE, SIZE, SHIFT = 16000, 400, 160
local LEAST_POWER, DECADES_KEPT = 1e-10, 8
local DECADE = 1 / 4 -- what ten times the power adds to a feature
local BLOCK_FRAMES = 1000 -- that are analysed together

local BINS = check.kind("a whole number from 1 to " .. SIZE / 2, function(bins)
  return check.SIZE.accepts(bins) and bins <= SIZE / 2
end)
local OPTIONS = { bins = { BINS, 80 } }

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

--- The frames after the first `done`, each of which is centred on its first sample.
---@param samples lumat.Matrix
---@param done integer
---@param count integer
---@param bins integer
---@return lumat.Matrix
local function analyse(samples, done, count, bins)
  local first = done * SHIFT + 1 - SIZE / 2
  local padded = spectrum.mirrored(samples, first, first + (count - 1) * SHIFT + SIZE - 1, false)
  local frames = spectrum.frames(padded, count, SIZE, SHIFT)
  local power = spectrum.power(frames, spectrum.hann_basis(samples, SIZE))
  local energies = lumat.linear(power, mel_filters(samples, bins))
  return energies:clamp(LEAST_POWER, math.huge):log() * (DECADE / math.log(10)) + 1
end

---@param samples lumat.Matrix
---@param count integer of frames
---@param bins integer
---@return lumat.Matrix
local function log_mel(samples, count, bins)
  local features = lumat.scope(function()
    local blocks = {}
    for done = 0, count - 1, BLOCK_FRAMES do
      local size = math.min(BLOCK_FRAMES, count - done)
      blocks[#blocks + 1] = lumat.scope(analyse, samples, done, size, bins)
    end
    return lumat.concat_rows(blocks)
  end)
  return lumat.maximum(features, features:colmax():rowmax() - DECADES_KEPT * DECADE)
end

---@param samples lumat.Matrix one row, on a scale of -1 to 1
---@param ... { bins: integer? }|number? the options, or the rate
---@return lumat.Matrix features a row for each 160 samples
return function(samples, ...)
  local call = "audio.log_mel"
  local bins = check.options(call, OPTIONS, sound.check_16_khz(call, samples, ...)).bins
  local count = math.floor(samples:ncol() / SHIFT)
  return count > 0 and lumat.scope(log_mel, samples, count, bins)
    or lumat.empty(0, bins, placement(samples))
end
