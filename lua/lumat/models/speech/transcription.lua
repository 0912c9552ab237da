--- From a recording to its text with Whisper, a window at a time.
local Window = require "lumat.models.speech.window"
local audio = require "lumat.audio"
local check = require "lumat.check"
local lumat = require "lumat"
local sound = require "lumat.audio.sound"

local transcription = {}

local RATE = sound.USUAL_RATE
-- A language that is less likely is that of its window alone, which may have only a word or two.
local SURE_LANGUAGE = 0.5

--- The stretches of a recording that comes in pieces. The first piece tells their rate.
---@param model nn.Class
---@param call string
---@param source fun(): lumat.Matrix?, number?
---@param given_rate? number
---@return fun(): lumat.Matrix?, number next_stretch_and_rate
local function stretches_of(model, call, source, given_rate)
  local rate, first, next_stretch
  local function next_piece()
    local piece, told = source()
    if piece ~= nil then
      sound.check_samples(call, piece)
      local own = sound.rate_of(call, piece, sound.take_rate(told) or given_rate or rate)
      if own ~= (rate or given_rate or own) then
        check.fail(call, "a piece is at %s Hz, but the recording at %s", own, rate or given_rate)
      end
      rate = own
    end
    return piece
  end
  local function next_piece_from_first()
    local piece = first or rate and next_piece()
    first = nil
    return piece
  end
  return function()
    if not next_stretch then
      first = next_piece()
      local longest = math.floor(model.window * (rate or RATE) / RATE)
      next_stretch = audio.split(next_piece_from_first, math.max(longest, 1))
    end
    return next_stretch(), rate
  end
end

--- Gives a function that opens the next window with speech, if there is one.
---@param model nn.Class
---@param call string
---@param recording lumat.Recording
---@param rate? number
---@return fun(opts: lumat.TranscribeOptions): lumat.SpeechWindow?
local function speech_in(model, call, recording, rate)
  local source = recording
  if type(recording) == "string" then
    source, rate = sound.pieces_of(call, recording, { rate = RATE, device = "cpu" }), nil
  elseif type(recording) ~= "function" then
    sound.check_samples(call, recording)
    local pieces = { recording }
    source = function()
      return table.remove(pieces)
    end
  end
  local next_stretch = stretches_of(model, call, source --[[@as function]], rate)
  local window = Window.new(model, call)

  local function start(stretch, own_rate, opts)
    sound.check_scale(call, stretch)
    return window:open(sound.resampled(call, stretch, own_rate, RATE), opts)
  end
  return function(opts)
    while true do
      -- A scope would free matrices that a script's own iterator has made for its later calls.
      local stretch, own_rate
      if sound.file_iterators[source] then
        stretch, own_rate = lumat.scope(next_stretch)
      else
        stretch, own_rate = next_stretch()
      end
      if not stretch then
        return window:close()
      end
      local has_speech = lumat.scope(start, stretch, own_rate, opts)
      stretch:free()
      if has_speech then
        return window
      end
    end
  end
end

---@param model nn.Class
---@param call string
---@param recording lumat.Recording
---@return fun(): string?, string? next_piece_and_language
function transcription.stream(model, call, recording, ...)
  if model.decoding.refusal then
    check.fail(call, "%s", model.decoding.refusal)
  end
  local opts = check.options(call, model.decoding.options, select(2, sound.take_rate(...)))
  local next_speech = speech_in(model, call, recording, (sound.take_rate(...)))
  local window
  return function()
    local piece = window and window.text:next_piece()
    while not piece do
      window = next_speech(opts)
      if not window then
        return nil
      end
      opts.language = window.confidence >= SURE_LANGUAGE and window.language or nil
      piece = window.text:next_piece()
    end
    return piece, window.language
  end
end

---@param model nn.Class
---@param call string
---@return string text
---@return string? language unless there is no text
function transcription.transcribe(model, call, ...)
  local pieces, language = {}, nil
  for piece, code in transcription.stream(model, call, ...) do
    pieces[#pieces + 1], language = piece, code
  end
  return table.concat(pieces), language
end

---@param model nn.Class
---@param call string
---@param recording lumat.Recording
---@return string? code unless there is no speech
---@return number? probability
function transcription.detect_language(model, call, recording, ...)
  check.no_more(call, select(2, sound.take_rate(...)))
  local next_speech = speech_in(model, call, recording, (sound.take_rate(...)))
  local language, confidence
  for window in next_speech, { task = "transcribe" } do
    if window.confidence > (confidence or 0) then
      language, confidence = window.language, window.confidence
    end
    if confidence >= SURE_LANGUAGE then
      window:close()
      break
    end
  end
  return language, confidence
end

return transcription
