--- Decodes the windows of one recording with Whisper, always taking the likeliest token.
local check = require "lumat.check"
local is_featureless = require "lumat.audio.is_featureless"
local keep_reachable = require("lumat.scope").keep_reachable
local lumat = require "lumat"

-- On noise and tones, the model's probability of "no speech" is as low as 0.3, and on a single
-- word as high as 0.5. So from this value on, it is compared with that of the text's first tokens.
local DOUBTFUL_NO_SPEECH, TRIAL_TOKENS = 0.2, 8

---@class lumat.WhisperDecoder
---@field model nn.Class
---@field call string
---@field cache nn.KVCacheBase
---@field masks lumat.Matrix a row to add to the first token's logits, and one for later tokens
---@field is_stop table<integer, true>
---@field memory? table of the window
---@field language string of the window
---@field confidence number the probability of that language
---@field next_ids? integer[] for the model, until the window's text has ended
---@field room integer for further tokens
---@field is_first boolean
---@field ahead integer[] tokens of the trial that have not been given out
local Decoder = {}
Decoder.__index = Decoder

--- The rows end before the timestamps.
---@param tokens lumat.WhisperTokens
---@param placement lumat.Placement
---@return lumat.Matrix
local function masks_of(tokens, placement)
  local masks = lumat.zeros(2, tokens.no_timestamps, { device = "cpu" })
  for last_row, ids in ipairs { tokens.never_first, tokens.never } do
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
---@return lumat.WhisperDecoder
function Decoder.new(model, call)
  local self = { model = model, call = call, cache = model:cache(), is_stop = {}, ahead = {} }
  for _, id in pairs(model.tokens.stops) do
    self.is_stop[id] = true
  end
  -- It is kept, as the memory is, since the caller may take each piece in a scope of its own.
  self.masks = lumat.scope(masks_of, model.tokens, model:placement()):keep()
  return setmetatable(self, Decoder)
end

--- Ends the window. Its memory is freed now, since a collection is slow beside a large Lua heap.
function Decoder:forget()
  for _, layer in ipairs(self.memory or {}) do
    layer.keys:free()
    layer.values:free()
  end
  self.memory, self.next_ids, self.ahead = nil, nil, {}
  self.cache:truncate(0)
end

---@param ids integer[]
---@return lumat.Matrix logits of the token after the last
function Decoder:logits_after(ids)
  local logits = self.model(ids, { memory = self.memory, cache = self.cache }):row(#ids)
  local sum = logits:sum()
  if sum - sum ~= 0 then
    check.fail(self.call, "a logit is %s; are the model's weights all finite?", sum)
  end
  return logits
end

--- Takes the first step, which finds the language unless it is given.
---@param language? string
---@return number probability that the window has no speech
function Decoder:listen(language)
  local tokens = self.model.tokens
  local logits = self:logits_after { tokens.start }
  local codes, ids = check.sorted_keys(tokens.languages), {}
  for k, code in ipairs(codes) do
    ids[k] = tokens.languages[code]
  end
  self.language, self.confidence = language or "en", 1
  if not language and #ids > 0 then
    local probabilities = logits:take_cols(ids):softmax()
    self.language = codes[probabilities:rowargmax():item()] --[[@as string]]
    self.confidence = probabilities:max()
  end
  return tokens.no_speech and logits:softmax():get(1, tokens.no_speech) or 0
end

---@param with_probability? boolean
---@return integer? id unless the text has ended
---@return number? probability
function Decoder:step(with_probability)
  local mask = self.masks:row(self.is_first and 1 or 2)
  local logits = self:logits_after(self.next_ids):cols(1, mask:ncol()) + mask
  local id = logits:rowargmax():item()
  self.room, self.is_first = self.room - 1, false
  self.next_ids = not self.is_stop[id] and self.room > 0 and { id } or nil
  return not self.is_stop[id] and id or nil, with_probability and logits:softmax():max() or nil
end

--- Decodes the first tokens ahead.
---@return number probability their geometric mean
function Decoder:try_text()
  local product, count = 1, 0
  while self.next_ids and count < TRIAL_TOKENS do
    local id, probability = lumat.scope(self.step, self, true)
    self.ahead[#self.ahead + 1] = id
    product, count = product * probability, count + 1
  end
  return product ^ (1 / math.max(count, 1))
end

--- Starts on a window.
---@param samples lumat.Matrix at 16 kHz
---@param opts lumat.TranscribeOptions
---@return boolean has_speech without which the model would make up words
function Decoder:start(samples, opts)
  local model, tokens = self.model, self.model.tokens
  self:forget()
  if is_featureless(samples) then
    return false
  end
  self.memory = lumat.scope(model.encode, model, samples)
  keep_reachable(self.memory)
  local no_speech = lumat.scope(self.listen, self, opts.language)
  local ids = { tokens.languages[self.language] }
  ids[#ids + 1] = tokens.tasks[opts.task]
  ids[#ids + 1] = tokens.no_timestamps
  self.room = math.min(model.context - 1 - #ids, model.decoding.max_tokens or math.huge)
  self.next_ids, self.is_first = self.room > 0 and ids or nil, true
  return no_speech < DOUBTFUL_NO_SPEECH or no_speech < self:try_text()
end

---@return integer? id the window's next token, or nil at its end
function Decoder:next_id()
  return table.remove(self.ahead, 1) or self.next_ids and (lumat.scope(self.step, self))
end

return Decoder
