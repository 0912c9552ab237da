--- Reads a recording of any length and rate forwards at 16 kHz, and holds only what is asked for.
local check = require "lumat.check"
local lumat = require "lumat"
local sound = require "lumat.audio.sound"

local RATE = sound.USUAL_RATE
local HELD = { dtype = "float", device = "cpu" }
local PIECE_SAMPLES = 65536 -- of a recording that is one row

---@class lumat.RecordingReader
---@field call string
---@field position integer the samples that have been skipped; places count from there
---@field package source? fun(): lumat.Matrix?, number? until it has ended
---@field package is_own boolean whether the source is lumat's, and so may run in a scope
---@field package rate? number of the source
---@field package resample? fun(piece: lumat.Matrix, is_last: boolean): lumat.Matrix
---@field package held lumat.Matrix
---@field package dropped integer the samples before those
local Recording = {}
Recording.__index = Recording

---@param row lumat.Matrix
---@return fun(): lumat.Matrix?
local function pieces_of(row)
  local done = 0
  return function()
    local first = done + 1
    done = math.min(done + PIECE_SAMPLES, row:ncol())
    return first <= done and row:cols(first, done) or nil
  end
end

---@param call string
---@param recording lumat.Recording
---@param rate? number
---@return lumat.RecordingReader
function Recording.new(call, recording, rate)
  local self = { call = call, position = 0, dropped = 0, source = recording, rate = rate }
  if type(recording) == "string" then
    self.source, self.rate = sound.pieces_of(call, recording, { rate = RATE, device = "cpu" }), nil
  elseif type(recording) ~= "function" then
    sound.check_samples(call, recording)
    self.source, self.rate = pieces_of(recording), sound.rate_of(call, recording, rate)
  end
  self.is_own = type(recording) ~= "function" or sound.file_iterators[recording] or false
  self.held = lumat.empty(1, 0, HELD):keep()
  return setmetatable(self, Recording)
end

--- A copy at 16 kHz of what the source gave. At its end, that is what the resampler still has.
---@param self lumat.RecordingReader
---@param piece? lumat.Matrix
---@param told_rate? number
---@return lumat.Matrix
local function converted(self, piece, told_rate)
  if piece == nil then
    self.source = nil
    return self.resample and self.resample(lumat.empty(1, 0, HELD), true) or lumat.empty(1, 0, HELD)
  end
  sound.check_samples(self.call, piece)
  local rate = sound.rate_of(self.call, piece, sound.take_rate(told_rate) or self.rate)
  if rate ~= (self.rate or rate) then
    check.fail(self.call, "a piece is at %s Hz, but the recording at %s", rate, self.rate)
  end
  sound.check_scale(self.call, piece)
  self.rate = rate
  self.resample = self.resample or rate ~= RATE and sound.resampler(self.call, rate, RATE) or nil
  local copy = lumat.empty(1, piece:ncol(), HELD):copy(piece)
  return self.resample and self.resample(copy, false) or copy
end

---@param self lumat.RecordingReader
---@return lumat.Matrix
local function next_piece(self)
  if self.is_own then
    return lumat.scope(function()
      return converted(self, self.source())
    end)
  end
  -- A scope would free matrices that a script's own iterator has made for its later calls.
  return lumat.scope(converted, self, self.source())
end

--- The number of samples from the position on that have been read.
---@return integer
function Recording:available()
  return self.dropped + self.held:ncol() - self.position
end

--- Reads until the place `last` or the end, and may forget what lies before `first`.
---@param first integer
---@param last integer
function Recording:read(first, last)
  local pieces, count = {}, self:available()
  while self.source and count < last do
    pieces[#pieces + 1] = next_piece(self)
    count = count + pieces[#pieces]:ncol()
  end
  if pieces[1] then
    local old = self.held
    local forgotten = math.max(0, math.min(self.position + first - 1 - self.dropped, old:ncol()))
    table.insert(pieces, 1, old:cols(forgotten + 1))
    self.held, self.dropped = lumat.concat_cols(pieces):keep(), self.dropped + forgotten
    old:free()
    for _, piece in ipairs(pieces) do
      piece:free()
    end
  end
end

--- A view of those that have been read between two places.
---@param first integer
---@param last integer
---@return lumat.Matrix
function Recording:samples(first, last)
  local offset = self.position - self.dropped
  return self.held:cols(offset + first, offset + math.min(last, self:available()))
end

---@param count integer
function Recording:skip(count)
  self.position = self.position + count
end

return Recording
