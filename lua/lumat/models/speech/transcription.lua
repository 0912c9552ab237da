--- From a recording to its text with Whisper, a window at a time.
local Recording = require "lumat.models.speech.recording"
local Window = require "lumat.models.speech.window"
local check = require "lumat.check"
local sound = require "lumat.audio.sound"

local transcription = {}

-- A language that is less likely is that of its window alone, which may have only a word or two.
local SURE_LANGUAGE = 0.5

---@param model nn.Class
---@param call string
---@return lumat.TranscribeOptions
local function options_of(model, call, ...)
  if model.decoding.refusal then
    check.fail(call, "%s", model.decoding.refusal)
  end
  local opts = check.options(call, model.decoding.options, select(2, sound.take_rate(...)))
  if opts.timestamps and opts.cut == "pauses" then
    check.fail(call, 'a recording that is cut at "pauses" has no timestamps')
  end
  return opts
end

---@param model nn.Class
---@param call string
---@param recording lumat.Recording
---@return fun(): string?, string?, lumat.Segment? next_piece_with_language_and_segment
function transcription.stream(model, call, recording, ...)
  local opts = options_of(model, call, ...)
  local window = Window.new(model, Recording.new(call, recording, (sound.take_rate(...))))
  return function()
    local piece, segment = window:next_piece()
    while not piece and window:next_speech(opts) do
      opts.language = window.confidence >= SURE_LANGUAGE and window.language or nil
      piece, segment = window:next_piece()
    end
    if piece and opts.timestamps then
      return piece, window.language, segment
    elseif piece then
      return piece, window.language
    end
  end
end

---@param model nn.Class
---@param call string
---@param recording lumat.Recording
---@return string text
---@return string? language unless there is no text
---@return lumat.Segment[]? segments with the option timestamps
function transcription.transcribe(model, call, recording, ...)
  local pieces, segments, language = {}, {}, nil
  for piece, code, segment in transcription.stream(model, call, recording, ...) do
    pieces[#pieces + 1], segments[#segments + 1], language = piece, segment, code
  end
  if options_of(model, call, ...).timestamps then
    return table.concat(pieces), language, segments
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
  local window = Window.new(model, Recording.new(call, recording, (sound.take_rate(...))))
  local language, confidence
  while window:next_speech { task = "transcribe", cut = "pauses" } do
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
