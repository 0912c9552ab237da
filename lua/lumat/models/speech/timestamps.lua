--- Whisper's timestamps: tokens that give a time within the window, before and after each segment
--- of its text.
local RATE = require("lumat.audio.sound").USUAL_RATE
local check = require "lumat.check"

local timestamps = {}

--- The samples from one timestamp to the next, which is also one position of the encoder.
timestamps.STEP = 320

--- The last timestamp among the new ids.
---@param ids integer[]
---@param prompt_length integer
---@param zero integer the id for the window's start
---@return integer? id
local function latest_of(ids, prompt_length, zero)
  for k = #ids, prompt_length + 1, -1 do
    if ids[k] >= zero then
      return ids[k]
    end
  end
end

--- A logit processor, which overwrites its input. A text starts with a timestamp, later ones come
--- in pairs or end the text, and time never runs backwards.
---@param model nn.Class
---@param call string
---@param prompt_length integer
---@return lumat.LogitProcessor
function timestamps.rules(model, call, prompt_length)
  local zero, end_id = model.tokens.no_timestamps + 1, model.tokens.end_ids[1]
  if zero > model:vocabulary().count then
    check.fail(call, 'the model has no tokens for timestamps; give cut = "pauses"')
  end
  return function(logits, ids)
    local function forbid(first, last)
      last = math.min(last, logits:ncol())
      logits:cols(math.min(first, last + 1), last):fill(-math.huge)
    end
    local latest = latest_of(ids, prompt_length, zero)
    if not latest then
      forbid(1, zero - 1)
      forbid(zero + (model.decoding.latest_start or math.huge) + 1, math.huge)
    elseif ids[#ids] < zero then -- within a segment
      forbid(zero - 1, latest)
    elseif #ids == prompt_length + 1 or ids[#ids - 1] >= zero then -- at its start
      forbid(zero - 1, math.huge)
    else -- after its end
      forbid(1, end_id - 1)
      forbid(zero - 1, latest - 1)
    end
    -- The probability that a segment ends here is spread over many timestamps.
    if logits:cols(zero):logsumexp():item() > logits:cols(1, zero - 1):max() then
      forbid(1, zero - 1)
    end
    return logits
  end
end

---@class lumat.SegmentReader
---@field length integer of the window, and at last of the samples that its segments cover
---@field package model nn.Class
---@field package text lumat.Sequence
---@field package position integer of the window in the recording
---@field package ids integer[] of the segment that is being written
---@field package complete? integer the samples up to the end of the one before
local Reader = {}
Reader.__index = Reader

---@param model nn.Class
---@param text lumat.Sequence which follows the rules
---@param position integer
---@param length integer
---@return lumat.SegmentReader
function timestamps.reader(model, text, position, length)
  local self = { model = model, text = text, position = position, length = length, ids = {} }
  return setmetatable(self, Reader)
end

--- The samples from the window's start, if the id is a timestamp.
---@param self lumat.SegmentReader
---@param id? integer
---@return integer?
local function place_of(self, id)
  local steps = (id or 0) - self.model.tokens.no_timestamps - 1
  return steps >= 0 and steps * timestamps.STEP or nil
end

--- The segment of these ids, unless it has no text.
---@param self lumat.SegmentReader
---@param ids integer[]
---@return lumat.Segment?
local function segment_of(self, ids)
  local words, tokenizer = {}, self.model.tokenizer
  for _, id in ipairs(ids) do
    words[#words + 1] = not place_of(self, id) and id <= tokenizer:size() and id or nil
  end
  local text = tokenizer:decode(words, { continues = true })
  if text ~= "" then
    local start = place_of(self, ids[1]) or 0
    local stop = place_of(self, ids[#ids]) or math.max(self.length, start)
    return {
      start = (self.position + start) / RATE,
      stop = (self.position + stop) / RATE,
      text = text,
    }
  end
end

--- Decodes until a segment is complete. One that the window cuts off is left to the next window,
--- unless it is the only one.
---@return lumat.Segment?
function Reader:next()
  while self.ids[1] or not self.text.reason do
    local id, ids, segment = self.text:next_id(), self.ids, nil
    local stop = #ids > 1 and place_of(self, ids[#ids])
    if not id or self.text.reason == "end" then
      local is_cut_off = self.complete and not stop
      self.ids, self.length = {}, is_cut_off and self.complete or self.length
      segment = not is_cut_off and segment_of(self, ids)
    elseif stop and place_of(self, id) then
      self.ids, self.complete, segment = { id }, stop, segment_of(self, ids)
    else
      ids[#ids + 1] = id
    end
    if segment then
      return segment
    end
  end
end

return timestamps
