--- Cuts a recording into stretches of a limited length, in pauses rather than within words.
local check = require "lumat.check"
local lumat = require "lumat"
local sound = require "lumat.audio.sound"
local spectrum = require "lumat.audio.spectrum"

local SOURCE = check.kind(sound.SAMPLES.words .. ", or an iterator over such", function(source)
  return type(source) == "function" or sound.SAMPLES.accepts(source)
end)

--- The middle of the quietest hundredth within the last third. The very end is left out, so that
--- what follows the cut is more than a few samples.
---@param samples lumat.Matrix
---@return integer position
local function quietest_place(samples)
  local length = samples:ncol()
  local first, size = math.ceil(length * 2 / 3), math.ceil(length / 100)
  local shift = math.ceil(size / 6)
  local count = math.max(1, math.floor((length * 0.3 - size) / shift))
  local loudness = spectrum.frames(samples:cols(first), count, size, shift):rownorm()
  return first + (loudness:colargmin():item() - 1) * shift + math.floor(size / 2)
end

---@param source audio.Source
---@param longest integer the most samples of a stretch
---@return fun(): lumat.Matrix? next_stretch
return function(source, longest, ...)
  check.argument("audio.split", "the recording", source, SOURCE)
  check.argument("audio.split", "the length", longest, check.SIZE)
  check.no_more("audio.split", ...)
  local has_ended = type(source) ~= "function"
  local pieces = { has_ended and source or nil }
  local length = has_ended and source:ncol() or 0

  return function()
    while length <= longest and not has_ended do
      local piece = source()
      has_ended = piece == nil
      if piece ~= nil then
        pieces[#pieces + 1] = check.argument("audio.split", "each piece", piece, sound.SAMPLES)
        length = length + piece:ncol()
      end
    end
    if length == 0 then
      return nil
    end
    local pending = pieces[2] and check.relay(pcall(lumat.concat_cols, pieces)) or pieces[1]
    local cut = length > longest and lumat.scope(quietest_place, pending:cols(1, longest)) or length
    pieces, length = { pending:cols(cut + 1):keep() }, length - cut
    return pending:cols(1, cut)
  end
end
