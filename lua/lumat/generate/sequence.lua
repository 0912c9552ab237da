--- A text that is being written: its ids, its cache, how to choose its next token, and when to end.
local KVCache = require "lumat.nn.kv_cache"
local check = require "lumat.check"
local keep_reachable = require("lumat.scope").keep_reachable
local lumat = require "lumat"
local prefix_cache = require "lumat.generate.prefix_cache"
local sampling = require "lumat.generate.sampling"
local text_stream = require "lumat.generate.text_stream"

local NAME = "generate.Sequence"

-- This bounds the temporaries.
local IDS_AT_ONCE = 256

---@class lumat.SequenceOptions
---@field model nn.Class|function gives a row of logits for `model(ids, { cache, last = true })`
---@field ids integer[] the prompt, to which the new ids are added
---@field cache? nn.KVCache which may hold the start of the prompt already; by default a new one
---@field shares_cache? boolean the cache may hold anything, and others may use it between steps
---@field memory? table an encoder's, for the model's option of that name
---@field encode? fun(): table gives the memory once it is needed
---@field processors? lumat.LogitProcessor[]
---@field constraint? lumat.Constraint which comes after the processors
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
  cache = { KVCache.KIND },
  shares_cache = { check.BOOLEAN, false },
  memory = { check.TABLE },
  encode = { check.FUNCTION },
  processors = { check.FUNCTIONS, {} },
  constraint = { check.TABLE },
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
---@field source_length? integer of the text that an encoder reads, which is then the true prompt
---@field is_scheduled? boolean
---@field pieces string[] of its text, which have not been taken yet
---@field package is_end table<integer, true>
---@field package text_of? fun(id?: integer, is_last?: boolean): string, boolean
local Sequence = {}
Sequence.__index = Sequence

Sequence.KIND = check.kind("a sequence", function(value)
  return getmetatable(value) == Sequence
end)

-- Attention takes another kernel for fewer ids. Quantized weights would magnify the difference in
-- rounding, and the text would depend on where the prompt was cut.
Sequence.SHORTEST_PIECE = 4

--- How many of the unread ids to read at once.
---@param unread integer
---@param about integer
---@return integer
function Sequence.piece_length(unread, about)
  return unread < about + Sequence.SHORTEST_PIECE and unread or about
end

---@param opts lumat.SequenceOptions
---@return lumat.Sequence
function Sequence.new(opts, ...)
  local self = setmetatable(check.options(NAME, OPTIONS, opts, ...), Sequence)
  if self.stop and not self.tokenizer then
    check.fail(NAME, "stop needs a tokenizer")
  elseif not self.cache and (type(self.model) ~= "table" or not self.model.cache) then
    check.fail(NAME, "cache is missing, and the model has no method that makes one")
  end
  self.is_end, self.pieces, self.prompt_length = {}, {}, #self.ids
  for _, id in pairs(self.end_ids) do
    self.is_end[id] = true
  end
  self.text_of = self.tokenizer
    and text_stream(self.tokenizer, self.stop or {}, self.continues, self.constraint)
  self.reason = #self.ids >= self.max_length and "length" or nil
  return self
end

--- Keeps the text that the id makes certain, and ends the sequence at a stop string.
---@param self lumat.Sequence
---@param id? integer
---@param is_last? boolean
local function add_text(self, id, is_last)
  if self.text_of and self.reason ~= "stop" then
    local piece, is_stopped = self.text_of(id, is_last)
    self.pieces[#self.pieces + 1] = piece ~= "" and piece or nil
    self.reason = is_stopped and "stop" or self.reason
  end
end

--- Adds a token, which may end the sequence.
---@param id integer
function Sequence:append(id)
  local is_end = self.is_end[id]
  local is_complete = is_end or self.constraint and self.constraint:advance(id)
  self.ids[#self.ids + 1] = id
  self.reason = is_complete and "end" or #self.ids >= self.max_length and "length" or self.reason
  add_text(self, id, is_end)
  if self.reason and not is_end then
    add_text(self, nil, true)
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
  logits = self.constraint and self.constraint:apply(logits) or logits
  local id = self.sampler(logits)
  if self.logprobs then
    table.insert(self.logprobs, logits:logsoftmax():get(1, id))
  end
  self:append(id)
end

--- Reads a piece of the ids that the sequence's own cache lacks, and after the last piece samples.
function Sequence:advance()
  local model = self.model --[[@as nn.Class]]
  local ids = self.ids
  self.cache = self.cache or model:cache()
  if self.encode and not self.memory then
    self.memory = self.encode()
    keep_reachable(self.memory)
  end
  local cache = self.cache --[[@as nn.KVCacheBase]]
  local prefix = self.shares_cache and prefix_cache.keep_common_start(self.cache, model, ids)
  -- It holds all ids if the last step failed after reading.
  local read = cache:length() < #ids and cache:length() or cache:truncate(#ids - 1):length()
  local last = read + Sequence.piece_length(#ids - read, IDS_AT_ONCE)
  cache:reserve(#ids)
  local opts = { cache = cache, memory = self.memory, last = true }
  local logits = model({ unpack(ids, read + 1, last) }, opts)
  if prefix then
    prefix_cache.remember(self.cache, prefix)
  end
  if logits:nrow() ~= 1 then
    check.fail(self.call, "the model gave %d rows of logits, but must give one", logits:nrow())
  elseif last == #ids then
    self:sample(logits)
  elseif cache:length() == read then
    check.fail(self.call, "the model has added nothing to its cache")
  end
end

--- Advances the sequence alone, unless it has ended.
function Sequence:step()
  if self.is_scheduled and not self.reason then
    check.fail(self.call, "only its scheduler can step this sequence")
  elseif not self.reason then
    lumat.scope(self.advance, self)
  end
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
  return {
    prompt_tokens = self.source_length or self.prompt_length,
    tokens = #self.ids - self.prompt_length,
    logprobs = self.logprobs,
  }
end

--- Steps this sequence alone until it has another id.
---@return integer? id unless it had ended
function Sequence:next_id()
  local count = #self.ids
  while #self.ids == count and not self.reason do
    self:step()
  end
  return self.ids[count + 1]
end

--- Steps this sequence alone until it has a piece of text.
---@return string? piece unless all have been taken
---@return string? reason after the last
---@return lumat.Usage? usage
function Sequence:next_piece()
  while not self.pieces[1] do
    if self.reason then
      return nil, self.reason, self:usage()
    end
    self:step()
  end
  return table.remove(self.pieces, 1)
end

return Sequence
