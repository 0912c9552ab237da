--- Where to cut a stretch of sound, so that the cut falls into a pause.
local spectrum = require "lumat.audio.spectrum"

--- The middle of the quietest hundredth within the last third. The very end is left out, so that
--- what follows the cut is more than a few samples.
---@param samples lumat.Matrix
---@return integer position
return function(samples)
  local length = samples:ncol()
  local first, size = math.ceil(length * 2 / 3), math.ceil(length / 100)
  local shift = math.ceil(size / 6)
  local count = math.max(1, math.floor((length * 0.3 - size) / shift))
  local loudness = spectrum.frames(samples:cols(first), count, size, shift):rownorm()
  return first + (loudness:colargmin():item() - 1) * shift + math.floor(size / 2)
end
