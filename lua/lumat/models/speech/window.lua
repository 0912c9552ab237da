--- The window of a recording that Whisper is at: whether it has speech, its language, and its text.
local Sequence = require "lumat.generate.sequence"
local check = require "lumat.check"
local is_featureless = require "lumat.audio.is_featureless"
local keep_reachable = require("lumat.scope").keep_reachable
local lumat = require "lumat"
local quietest_place = require "lumat.audio.quietest_place"
local timestamps = require "lumat.models.speech.timestamps"

-- On noise and tones, the model's probability of "no speech" is as low as 0.3, and on a single
-- word as high as 0.5. So from this value on, it is compared with that of the text's first tokens.
local DOUBTFUL_NO_SPEECH, TRIAL_TOKENS = 0.2, 8

-- The samples of a frame of features, and those beyond a window that its outer frames reach into.
local FRAME, MARGIN = 160, 320

---@class lumat.SpeechWindow
---@field model nn.Class
---@field recording lumat.RecordingReader
---@field length integer of the samples that it has done with, at which the next window starts
---@field cache nn.KVCache
---@field masks lumat.Matrix a row to add to the first token's logits, and one for later tokens
---@field memory? lumat.LayerMemory[]
---@field language string
---@field confidence number the probability of that language
---@field text? lumat.Sequence always of the likeliest tokens
---@field segments? lumat.SegmentReader if the text has timestamps
local Window = {}
Window.__index = Window

---@param model nn.Class
---@return lumat.Matrix
local function masks_of(model)
  local masks = lumat.zeros(2, model:vocabulary().count, { device = "cpu" })
  for last_row, ids in ipairs { model.tokens.suppressed_first, model.tokens.suppressed } do
    for _, id in pairs(ids) do
      for row = 1, last_row do
        masks:set(row, id, -math.huge)
      end
    end
  end
  return masks:to(model:placement())
end

--- A window before the start of the recording.
---@param model nn.Class
---@param recording lumat.RecordingReader
---@return lumat.SpeechWindow
function Window.new(model, recording)
  local self = { model = model, recording = recording, length = 0, cache = model:cache() }
  -- It is kept, as the memory is, since the caller may take each piece in a scope of its own.
  self.masks = lumat.scope(masks_of, model):keep()
  return setmetatable(self, Window)
end

--- Frees the window's memory now, since a collection is slow beside a large Lua heap.
function Window:close()
  for _, layer in ipairs(self.memory or {}) do
    layer.keys:free()
    layer.values:free()
  end
  self.memory, self.text, self.segments = nil, nil, nil
  self.cache:truncate(0)
end

--- A sequence that attends to the window, and goes on from what the cache holds.
---@param self lumat.SpeechWindow
---@param opts table the further options
---@return lumat.Sequence
local function sequence_of(self, opts)
  opts.model, opts.cache, opts.memory = self.model, self.cache, self.memory
  opts.call = self.recording.call
  return Sequence.new(opts)
end

--- Takes the first step, which finds the language unless it is given.
---@param self lumat.SpeechWindow
---@param language? string
---@return number probability that the window has no speech
local function choose_language(self, language)
  local tokens, no_speech = self.model.tokens, 0
  local codes, ids = check.sorted_keys(tokens.languages), {}
  for k, code in ipairs(codes) do
    ids[k] = tokens.languages[code]
  end
  local function sampler(logits)
    self.language, self.confidence = language or "en", 1
    if not language and #ids > 0 then
      local probabilities = logits:take_cols(ids):softmax()
      self.language = codes[probabilities:rowargmax():item()] --[[@as string]]
      self.confidence = probabilities:max()
    end
    no_speech = tokens.no_speech and logits:softmax():get(1, tokens.no_speech) or 0
    return tokens.languages[self.language] or tokens.no_timestamps
  end
  sequence_of(self, { ids = { tokens.start }, sampler = sampler }):next_id()
  return no_speech
end

---@param self lumat.SpeechWindow
---@param task string
---@param has_timestamps boolean
---@return lumat.Sequence
local function text_of(self, task, has_timestamps)
  local model, tokens, masks = self.model, self.model.tokens, self.masks
  local prompt = { tokens.start, tokens.languages[self.language] }
  prompt[#prompt + 1] = tokens.tasks[task]
  prompt[#prompt + 1] = not has_timestamps and tokens.no_timestamps or nil
  local prompt_length, width = #prompt, has_timestamps and masks:ncol() or tokens.no_timestamps
  local function suppress(logits, ids)
    return logits:cols(1, width) + masks:row(#ids == prompt_length and 1 or 2):cols(1, width)
  end
  local rules = has_timestamps and timestamps.rules(model, self.recording.call, prompt_length)
  self.cache:truncate(1) -- to the first token, which every prompt shares
  return sequence_of(self, {
    ids = prompt,
    processors = { suppress, rules or nil },
    end_ids = tokens.end_ids,
    max_length = math.min(model.context, prompt_length + (model.decoding.max_tokens or math.huge)),
    tokenizer = not has_timestamps and model.tokenizer or nil,
  })
end

--- Decodes the first tokens ahead.
---@param text lumat.Sequence
---@return number probability their geometric mean
local function try(text)
  local logprobs, sum = {}, 0
  text.logprobs = logprobs
  while #logprobs < TRIAL_TOKENS and text:next_id() do
    sum = sum + logprobs[#logprobs]
  end
  text.logprobs = nil
  return math.exp(sum / math.max(#logprobs, 1))
end

--- The window's rows of the features of the whole recording, with zeros after its end. As in
--- transformers, a recording shorter than a window is first filled up with silence.
---@param self lumat.SpeechWindow
---@return lumat.Matrix
local function features_of(self)
  local model, position = self.model, self.recording.position
  local before = position >= MARGIN and MARGIN or 0
  local samples = self.recording:samples(1 - before, model.window + MARGIN)
  local length = math.max(samples:ncol(), before + model.window - position)
  local features = model:features(samples, length):rows(before / FRAME + 1)
  local zeros = lumat.zeros(model.window / FRAME, features:ncol(), model:placement())
  return lumat.concat_rows({ features, zeros }):rows(1, zeros:nrow())
end

---@param self lumat.SpeechWindow
---@param opts lumat.TranscribeOptions
---@return boolean has_speech without which the model would make up words
local function open(self, opts)
  local model, recording = self.model, self.recording
  local samples = recording:samples(1, model.window)
  local is_last = recording:available() <= model.window
  local is_long = recording.position > 0 or not is_last
  local has_timestamps = opts.timestamps or is_long and opts.cut == "timestamps"
  local pause = is_last and samples:ncol() or quietest_place(samples)
  self.length = has_timestamps and samples:ncol() or pause
  samples = samples:cols(1, self.length)
  if is_featureless(samples) then
    return false
  end
  local features = has_timestamps and features_of(self) or model:features(samples, model.window)
  self.memory = lumat.scope(model.encode_features, model, features)
  keep_reachable(self.memory)
  local no_speech = choose_language(self, opts.language)
  self.text = text_of(self, opts.task, false)
  if no_speech >= DOUBTFUL_NO_SPEECH and no_speech >= try(self.text) then
    self.length = pause -- the model may have overlooked the start of a word at the very end
    return false
  elseif has_timestamps then
    self.text = text_of(self, opts.task, true)
    self.segments = timestamps.reader(model, self.text, recording.position, self.length)
  end
  return true
end

--- Moves on to the next window that has speech.
---@param opts lumat.TranscribeOptions
---@return boolean is_found
function Window:next_speech(opts)
  repeat
    self.recording:skip(self.segments and self.segments.length or self.length)
    self.length = 0
    self:close()
    self.recording:read(1 - MARGIN, self.model.window + MARGIN)
  until self.recording:available() <= 0 or lumat.scope(open, self, opts)
  return self.text ~= nil
end

--- The next of the window's text, which with timestamps is a whole segment.
---@return string? piece
---@return lumat.Segment? segment
function Window:next_piece()
  if self.segments then
    local segment = self.segments:next()
    return segment and segment.text, segment
  end
  return self.text and (self.text:next_piece())
end

return Window
