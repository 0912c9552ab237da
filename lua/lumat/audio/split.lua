--- Cuts a recording into stretches of a limited length, in pauses rather than within words.
local check = require "lumat.check"
local internal = require("lumat.native").internal
local lumat = require "lumat"
local quietest_place = require "lumat.audio.quietest_place"
local sound = require "lumat.audio.sound"

local SOURCE = check.kind(sound.SAMPLES.words .. ", or an iterator over such", function(source)
  return type(source) == "function" or sound.SAMPLES.accepts(source)
end)

--- One row, which remembers the rate of the first piece.
---@param pieces lumat.Matrix[]
---@return lumat.Matrix
local function joined(pieces)
  local row, rate = check.relay(pcall(lumat.concat_cols, pieces)), sound.remembered_rate(pieces[1])
  return rate and internal.with_rate(row, rate) or row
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
  local rest -- the first of the pieces, once a stretch has been cut off

  local function cut_off_stretch()
    local pending = pieces[2] and joined(pieces) or pieces[1]
    local cut = length > longest and quietest_place(pending:cols(1, longest)) or length
    return pending:cols(1, cut), pending:cols(cut + 1):keep()
  end
  return function()
    while length <= longest and not has_ended do
      local piece = source()
      has_ended = piece == nil
      if piece ~= nil then
        pieces[#pieces + 1] = check.argument("audio.split", "each piece", piece, sound.SAMPLES)
        length = length + piece:ncol()
      end
    end
    local stretch, new_rest
    if length > 0 then
      stretch, new_rest = lumat.scope(cut_off_stretch)
      length = new_rest:ncol()
    end
    if rest and not internal.is_recording() then -- a gradient may need it
      rest:free()
    end
    rest, pieces = new_rest, { new_rest }
    return stretch
  end
end
