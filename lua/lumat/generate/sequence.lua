--- A text that is being written: its ids, its cache, how to choose its next token, and when to end.
local KVCache = require "lumat.nn.kv_cache"
local check = require "lumat.check"
local prefix_cache = require "lumat.generate.prefix_cache"
local sampling = require "lumat.generate.sampling"
local step = require "lumat.generate.step"
local text_stream = require "lumat.generate.text_stream"

local NAME = "generate.Sequence"

---@class lumat.SequenceOptions
---@field model nn.Class|function gives a row of logits for `model(ids, { cache, last = true })`
---@field ids integer[] the prompt, to which the new ids are added
---@field cache nn.KVCache which may hold the start of the prompt already
---@field shares_cache? boolean the cache may hold anything, and others may use it between steps
---@field memory? table an encoder's, for the model's option of that name
---@field processors? lumat.LogitProcessor[]
---@field sampler? lumat.Sampler by default the likeliest token is taken
---@field end_ids? integer[]
---@field max_length? integer of the prompt and the new tokens together
---@field tokenizer? lumat.Tokenizer with which the sequence also has text
---@field continues? boolean that text goes on from the prompt's, so it may start with a space
---@field stop? string[] texts that end it
---@field logprobs? number[] gets the log probability of each new token, after the processors
---@field call? string for errors

local PROMPT = check.kind("a list with at least one id", function(ids)
  return type(ids) == "table" and #ids > 0
end)
local OPTIONS = {
  model = { check.CALLABLE, required = true },
  ids = { PROMPT, required = true },
  cache = { KVCache.KIND, required = true },
  shares_cache = { check.BOOLEAN, false },
  memory = { check.TABLE },
  processors = { check.FUNCTIONS, {} },
  sampler = { check.FUNCTION, sampling.greedy },
  end_ids = { check.TABLE, {} },
  max_length = { check.COUNT, math.huge },
  tokenizer = { check.TABLE },
  continues = { check.BOOLEAN, false },
  stop = { check.TABLE },
  logprobs = { check.TABLE },
  call = { check.STRING, NAME },
}

---@alias lumat.Usage { prompt_tokens: integer, tokens: integer, logprobs: number[]? }

---@class lumat.Sequence: lumat.SequenceOptions
---@field reason? "end"|"stop"|"length"|"cancelled"|"error" once it has ended
---@field error? any for the reason "error"
---@field prompt_length integer
---@field pieces string[] of its text, which have not been taken yet
---@field package is_end table<integer, true>
---@field package text_of? fun(id?: integer, is_last?: boolean): string, boolean
---@field package prefix? table what a shared cache holds
local Sequence = {}
Sequence.__index = Sequence

---@param opts lumat.SequenceOptions
---@return lumat.Sequence
function Sequence.new(opts, ...)
  local self = setmetatable(check.options(NAME, OPTIONS, opts, ...), Sequence)
  if self.stop and not self.tokenizer then
    check.fail(NAME, "stop needs a tokenizer")
  end
  self.is_end, self.pieces, self.prompt_length = {}, {}, #self.ids
  for _, id in pairs(self.end_ids) do
    self.is_end[id] = true
  end
  self.text_of = self.tokenizer and text_stream(self.tokenizer, self.stop or {}, self.continues)
  self.reason = #self.ids >= self.max_length and "length" or nil
  return self
end

--- The next ids for the model to read.
---@param most integer
---@return integer[] ids
---@return boolean are_last whether the next token follows them
function Sequence:unread_ids(most)
  local ids, cache = self.ids, self.cache --[[@as nn.KVCacheBase]]
  if self.shares_cache then
    self.prefix = prefix_cache.keep_common_start(self.cache, self.model --[[@as nn.Class]], ids)
  end
  local read = cache:length()
  if read >= #ids then -- the last step failed after reading
    read = cache:truncate(#ids - 1):length()
  end
  cache:reserve(#ids)
  return { unpack(ids, read + 1, math.min(read + most, #ids)) }, read + most >= #ids
end

--- Keeps the text that the id makes certain, and ends the sequence at a stop string.
---@param self lumat.Sequence
---@param id? integer
---@param is_last? boolean
local function add_text(self, id, is_last)
  local piece, is_stopped = self.text_of(id, is_last)
  self.pieces[#self.pieces + 1] = piece ~= "" and piece or nil
  self.reason = is_stopped and "stop" or self.reason
end

--- Adds a token, which may end the sequence.
---@param id integer
function Sequence:append(id)
  self.ids[#self.ids + 1] = id
  self.reason = self.is_end[id] and "end" or #self.ids >= self.max_length and "length" or nil
  if self.text_of then
    add_text(self, id, self.reason == "end")
    if self.reason == "length" then
      add_text(self, nil, true)
    end
  end
end

--- Notes that the model has read those ids.
function Sequence:mark_read()
  if self.prefix then
    prefix_cache.remember(self.cache, self.prefix)
  end
end

--- Chooses the next token, and adds it.
---@param logits lumat.Matrix the row for the last id
function Sequence:sample(logits)
  local largest = logits:max()
  if largest ~= largest or math.abs(largest) == math.huge then
    check.fail(self.call, "a logit is %s; are the model's weights all finite?", largest)
  end
  for _, process in ipairs(self.processors) do
    logits = process(logits, self.ids)
  end
  local id = self.sampler(logits)
  if self.logprobs then
    table.insert(self.logprobs, logits:logsoftmax():get(1, id))
  end
  self:append(id)
end

--- The text since the last read.
---@return string
function Sequence:read()
  local text = table.concat(self.pieces)
  self.pieces = {}
  return text
end

---@return lumat.Usage
function Sequence:usage()
  local count = self.prompt_length
  return { prompt_tokens = count, tokens = #self.ids - count, logprobs = self.logprobs }
end

--- Steps this sequence alone until it has another id.
---@return integer? id unless it had ended
function Sequence:next_id()
  local count = #self.ids
  while #self.ids == count and not self.reason do
    step { self }
  end
  return self.ids[count + 1]
end

--- Steps this sequence alone until it has a piece of text.
---@return string? piece unless all have been taken
---@return string? reason after the last
function Sequence:next_piece()
  while not self.pieces[1] do
    if self.reason then
      return nil, self.reason
    end
    step { self }
  end
  return table.remove(self.pieces, 1)
end

return Sequence
