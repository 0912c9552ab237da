--- The window of a recording that Whisper is at: whether it has speech, its language, and its text.
local Sequence = require "lumat.generate.sequence"
local check = require "lumat.check"
local is_featureless = require "lumat.audio.is_featureless"
local keep_reachable = require("lumat.scope").keep_reachable
local lumat = require "lumat"

-- On noise and tones, the model's probability of "no speech" is as low as 0.3, and on a single
-- word as high as 0.5. So from this value on, it is compared with that of the text's first tokens.
local DOUBTFUL_NO_SPEECH, TRIAL_TOKENS = 0.2, 8

---@class lumat.SpeechWindow
---@field model nn.Class
---@field call string
---@field cache nn.KVCache
---@field masks lumat.Matrix a row to add to the first token's logits, and one for later tokens
---@field memory? lumat.LayerMemory[]
---@field language string
---@field confidence number the probability of that language
---@field text? lumat.Sequence always of the likeliest tokens
local Window = {}
Window.__index = Window

--- The rows end before the timestamps.
---@param tokens lumat.WhisperTokens
---@param placement lumat.Placement
---@return lumat.Matrix
local function masks_of(tokens, placement)
  local masks = lumat.zeros(2, tokens.no_timestamps, { device = "cpu" })
  for last_row, ids in ipairs { tokens.suppressed_first, tokens.suppressed } do
    for _, id in pairs(ids) do
      for row = 1, id <= tokens.no_timestamps and last_row or 0 do
        masks:set(row, id, -math.huge)
      end
    end
  end
  return masks:to(placement)
end

---@param model nn.Class
---@param call string
---@return lumat.SpeechWindow
function Window.new(model, call)
  -- It is kept, as the memory is, since the caller may take each piece in a scope of its own.
  local masks = lumat.scope(masks_of, model.tokens, model:placement()):keep()
  return setmetatable({ model = model, call = call, cache = model:cache(), masks = masks }, Window)
end

--- Frees the window's memory now, since a collection is slow beside a large Lua heap.
function Window:close()
  for _, layer in ipairs(self.memory or {}) do
    layer.keys:free()
    layer.values:free()
  end
  self.memory, self.text = nil, nil
  self.cache:truncate(0)
end

--- A sequence that attends to the window, and goes on from what the cache holds.
---@param self lumat.SpeechWindow
---@param opts table the further options
---@return lumat.Sequence
local function sequence_of(self, opts)
  opts.model, opts.cache, opts.memory, opts.call = self.model, self.cache, self.memory, self.call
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
---@return lumat.Sequence
local function text_of(self, task)
  local model, tokens, masks = self.model, self.model.tokens, self.masks
  local prompt = { tokens.start, tokens.languages[self.language] }
  prompt[#prompt + 1] = tokens.tasks[task]
  prompt[#prompt + 1] = tokens.no_timestamps
  local prompt_length = #prompt
  local function suppress(logits, ids)
    return logits:cols(1, masks:ncol()) + masks:row(#ids == prompt_length and 1 or 2)
  end
  return sequence_of(self, {
    ids = prompt,
    processors = { suppress },
    end_ids = tokens.end_ids,
    max_length = math.min(model.context, prompt_length + (model.decoding.max_tokens or math.huge)),
    tokenizer = model.tokenizer,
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

--- Moves on to these samples.
---@param samples lumat.Matrix at 16 kHz
---@param opts lumat.TranscribeOptions
---@return boolean has_speech without which the model would make up words
function Window:open(samples, opts)
  self:close()
  if is_featureless(samples) then
    return false
  end
  self.memory = lumat.scope(self.model.encode, self.model, samples)
  keep_reachable(self.memory)
  local no_speech = choose_language(self, opts.language)
  self.text = text_of(self, opts.task)
  return no_speech < DOUBTFUL_NO_SPEECH or no_speech < try(self.text)
end

return Window
