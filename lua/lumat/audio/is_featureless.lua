--- Tells sound that cannot be speech: silence, steady noise or hum, and pure tones.
local lumat = require "lumat"
local spectrum = require "lumat.audio.spectrum"

local SILENCE = 2 ^ -14 -- the dither of 16-bit samples stays below this
local SIZE, SHIFT = 400, 160 -- of the frames, whose frequencies are 40 Hz apart
local BLOCK_FRAMES = 10
local LEAST_BLOCKS = 10 -- a shorter sound may be one vowel

--- Whether no tenth of a second is 6 dB above the mean of its band. White noise reaches 4 dB.
---@param power lumat.Matrix a row for each frame of whole blocks
---@return boolean
local function is_steady(power)
  local BANDS, FLOOR, MOST_RISE = 20, 1e-8, math.log(4)
  local frames, blocks = power:nrow(), power:nrow() / BLOCK_FRAMES
  local bands = power:reshape(frames * BANDS, SIZE / 2 / BANDS):rowsum():reshape(frames, BANDS)
  local by_block = bands:trans():reshape(BANDS * blocks, BLOCK_FRAMES):rowsum()
  local levels = (by_block + FLOOR * by_block:max()):log():reshape(BANDS, blocks)
  return (levels:rowmax() - levels:rowmean()):max() < MOST_RISE
end

--- A level that the background does not stay above for several frames, from the quietest block.
---@param levels lumat.Matrix a column, with a row for each frame
---@return number
local function above_background(levels)
  return 1.4 * levels:reshape(levels:nrow() / BLOCK_FRAMES, BLOCK_FRAMES):rowmean():min()
end

--- Whether all that stands out from the background is a few pure frequencies, except in the few
--- frames in which a tone starts or ends.
---@param power lumat.Matrix
---@return boolean
local function is_tonal(power)
  local PEAKS, LEAKAGE, LONGEST_CLICK = 24, 1e-5, 7
  local audible = power:cols(5) -- an offset or mains hum may be far louder than the speech
  local total = audible:rowsum()
  local rest = (total - audible:rowtopk(PEAKS):rowsum()):abs()
  local noise = math.max(above_background(rest), (SIZE * SILENCE) ^ 2 / 8)
  local is_broad = lumat.gt(rest, total * LEAKAGE + noise)
  -- Of faint speech, only the strongest frequencies stand out. A tone must be well above that.
  local is_faint = lumat.minimum(
    lumat.gt(total, math.max(above_background(total), noise)),
    lumat.lt(total, 70 * noise)
  )
  local may_be_speech = lumat.maximum(is_broad, is_faint):trans()
  local runs = spectrum.frames(may_be_speech, power:nrow() - LONGEST_CLICK, LONGEST_CLICK + 1, 1)
  return runs:rowmin():max() == 0
end

---@param samples lumat.Matrix one row at 16 kHz
---@return boolean
return function(samples)
  local blocks = math.floor((samples:ncol() - SIZE + SHIFT) / (SHIFT * BLOCK_FRAMES))
  if math.max(samples:max(), -samples:min()) <= SILENCE then
    return true
  end
  return blocks >= LEAST_BLOCKS
    and lumat.scope(function()
      local frames = spectrum.frames(samples, blocks * BLOCK_FRAMES, SIZE, SHIFT)
      local power = spectrum.power(frames, spectrum.hann_basis(samples, SIZE))
      return is_steady(power) or is_tonal(power)
    end)
end
