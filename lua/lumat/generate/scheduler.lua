--- Decodes many sequences together, with one call of the model for each step. They join between
--- steps, in the order of their coming. When the arena is full, the latest goes back to wait, and
--- later reads its ids again.
local Arena = require "lumat.generate.arena"
local Layer = require "lumat.nn.layer"
local Sequence = require "lumat.generate.sequence"
local check = require "lumat.check"
local lumat = require "lumat"

local NAME = "generate.Scheduler"

-- The others wait while so many ids of prompts are read.
local PROMPT_IDS_AT_ONCE = 128
local POSITIONS_FOR_EACH = 1024
-- The positions for each sequence to grow into. One that has had to leave must not return at once.
local SPARE_TO_STAY, SPARE_TO_JOIN = 16, 64

---@class lumat.Scheduler
---@field model nn.Class
---@field max_batch integer
---@field max_positions integer
---@field running lumat.Sequence[]
---@field waiting lumat.Sequence[]
---@field package arena lumat.Arena
---@field package spans table<lumat.Sequence, lumat.Span>
---@field package batch_limit integer below max_batch for a while after a call has failed
---@field package takes_places boolean else each sequence has its own cache, and its own call
local Scheduler = {}
Scheduler.__index = Scheduler

Scheduler.OPTIONS = { max_batch = { check.SIZE, 8 }, max_positions = { check.SIZE } }

local MODEL = check.kind("a model that writes text", function(model)
  return Layer.KIND.accepts(model) and model.takes_places ~= nil
end)
local SCHEDULER = check.kind("a scheduler", function(value)
  return getmetatable(value) == Scheduler
end)

---@param model nn.Class|lumat.Model
---@param ... lumat.BatchOptions? the options
---@return lumat.Scheduler
function Scheduler.new(model, ...)
  check.argument(NAME, "the model", model, MODEL)
  local self = setmetatable(check.options(NAME, Scheduler.OPTIONS, ...), Scheduler)
  self.max_positions = self.max_positions
    or math.max(model.context, POSITIONS_FOR_EACH * self.max_batch)
  self.model = model --[[@as nn.Class]]
  self.running, self.waiting, self.spans = {}, {}, {}
  self.arena, self.takes_places =
    Arena.new(self.max_positions, self.max_batch), model:takes_places()
  self.batch_limit = self.max_batch
  return self
end

--- Puts the sequence at the end of the queue.
---@param sequence lumat.Sequence
---@return lumat.Sequence sequence
function Scheduler:add(sequence, ...)
  local call = "scheduler:add"
  check.argument(call, "the sequence", sequence, Sequence.KIND)
  check.no_more(call, ...)
  if sequence.model ~= self.model then
    check.fail(call, "the sequence belongs to another model")
  elseif sequence.is_scheduled then
    check.fail(call, "the sequence has been added before")
  elseif sequence.cache then
    check.fail(call, "the sequence has a cache, but the scheduler keeps its own")
  elseif #sequence.ids > self.max_positions then
    local format = "the prompt has %d tokens, but max_positions is %d"
    check.fail_because("full_context", sequence.call, format, #sequence.ids, self.max_positions)
  end
  sequence.is_scheduled = true
  sequence.max_length =
    math.min(sequence.max_length, self.max_positions + 1, self.model.context + 1)
  table.insert(self.waiting, sequence)
  return sequence
end

--- Takes a sequence out of the batch.
---@param self lumat.Scheduler
---@param place integer in the list of those that run
---@return lumat.Sequence
local function leave(self, place)
  local sequence = table.remove(self.running, place)
  if self.spans[sequence] then
    self.arena:release(self.spans[sequence])
  end
  self.spans[sequence], sequence.cache = nil, nil
  sequence.memory = not sequence.encode and sequence.memory or nil
  return sequence
end

--- Ends a sequence at once, unless it has ended.
---@param sequence lumat.Sequence
function Scheduler:cancel(sequence, ...)
  check.argument("scheduler:cancel", "the sequence", sequence, Sequence.KIND)
  check.no_more("scheduler:cancel", ...)
  for _, list in ipairs { self.running, self.waiting } do
    for place, other in ipairs(list) do
      if other == sequence then
        sequence.reason = sequence.reason or "cancelled"
        if list == self.running then
          leave(self, place)
        else
          table.remove(list, place)
        end
        return
      end
    end
  end
end

--- Cancels all sequences, and frees the memory.
function Scheduler:close()
  while not self:is_idle() do
    self:cancel(self.running[1] or self.waiting[1])
  end
  self.arena:clear()
end

---@return boolean
function Scheduler:is_idle()
  return #self.running + #self.waiting == 0
end

--- Whether the running sequences fit, each with so many positions to spare. One alone always does.
---@param self lumat.Scheduler
---@param spare integer
---@return boolean
local function all_fit(self, spare)
  local needed = 0
  for _, sequence in ipairs(self.running) do
    needed = needed + math.min(#sequence.ids + spare, sequence.max_length - 1)
  end
  return #self.running == 1 or needed <= self.max_positions
end

--- Sends the latest sequence back to the head of the queue.
---@param self lumat.Scheduler
local function put_back(self)
  table.insert(self.waiting, 1, leave(self, #self.running))
end

--- Lets the first that waits join, if there is room.
---@param self lumat.Scheduler
---@return boolean has_joined
local function admit(self)
  local sequence = self.waiting[1]
  if not sequence or sequence.reason or #self.running >= self.batch_limit then
    return false
  end
  table.insert(self.running, table.remove(self.waiting, 1))
  local fits = all_fit(self, SPARE_TO_JOIN)
  if fits and self.takes_places then
    local most_shared = #sequence.ids - Sequence.SHORTEST_PIECE
    self.spans[sequence] = self.arena:open(sequence.ids, most_shared, sequence.max_length - 1)
    fits = self.spans[sequence] ~= nil
  end
  if not fits then
    put_back(self)
  end
  return fits
end

--- Finds room for the running sequences, and lets others join while their prompts can be begun.
---@param self lumat.Scheduler
---@return lumat.Span[] spans
---@return integer[] lengths how many ids each sequence reads
local function plan(self)
  local spans, lengths, left = {}, {}, PROMPT_IDS_AT_ONCE
  while self.running[#spans + 1] or left >= Sequence.SHORTEST_PIECE and admit(self) do
    local span = self.spans[self.running[#spans + 1]]
    self.arena:make_room(span)
    local length = Sequence.piece_length(#span.ids - span.length, left)
    spans[#spans + 1], lengths[#spans + 1] = span, length
    left = length > 1 and left - length or left
  end
  return spans, lengths
end

--- Calls the model for all running sequences.
---@param self lumat.Scheduler
---@return lumat.Matrix logits
local function read_together(self)
  local ids, spans, lengths = {}, plan(self)
  for k, span in ipairs(spans) do
    table.move(span.ids, span.length + 1, span.length + lengths[k], #ids + 1, ids)
  end
  local opts = { lengths = lengths, places = self.arena:places(spans, lengths), last = true }
  local logits = self.model(ids, opts)
  if logits:nrow() ~= #spans then
    check.fail(NAME, "the model gave %d rows of logits for %d sequences", logits:nrow(), #spans)
  end
  for k, span in ipairs(spans) do
    span.length = span.length + lengths[k]
  end
  return logits
end

--- The call may have failed for lack of memory, or because of any one sequence. So half as many
--- try again, and only a sequence that fails alone gets the error.
---@param self lumat.Scheduler
---@param problem any
local function recover(self, problem)
  self.arena:clear()
  self.spans = {}
  if #self.running == 1 then
    self.batch_limit = self.max_batch
    self.running[1].reason, self.running[1].error = "error", problem
    return
  end
  self.batch_limit = math.max(math.ceil(#self.running / 2), 1)
  while self.running[1] do
    put_back(self)
  end
end

--- Calls a method of the sequence, whose failure ends only that one.
---@param sequence lumat.Sequence
---@param method function
local function attempt(sequence, method, ...)
  local succeeded, problem = pcall(lumat.scope, method, sequence, ...)
  if not succeeded then
    sequence.reason, sequence.error = "error", problem
  end
end

---@param self lumat.Scheduler
local function advance_together(self)
  local succeeded, logits = pcall(read_together, self)
  if not succeeded then
    return recover(self, logits)
  end
  -- A sequence's own processor may cancel others.
  for k, sequence in ipairs { unpack(self.running) } do
    if not sequence.reason and self.spans[sequence].length == #sequence.ids then
      attempt(sequence, sequence.sample, logits:row(k))
    end
  end
end

---@param self lumat.Scheduler
local function advance_each(self)
  repeat
  until not admit(self)
  for _, sequence in ipairs { unpack(self.running) } do
    if not sequence.reason then
      attempt(sequence, sequence.advance)
    end
  end
end

--- Gives each running sequence its next token, or reads a piece of its prompt.
---@return lumat.Sequence[] sequences that have taken part, or have ended
function Scheduler:step()
  local stepped = {}
  while self.waiting[1] and self.waiting[1].reason do
    stepped[#stepped + 1] = table.remove(self.waiting, 1)
  end
  while not all_fit(self, SPARE_TO_STAY) do
    put_back(self)
  end
  if not self:is_idle() then
    lumat.scope(self.takes_places and advance_together or advance_each, self)
  end
  table.move(self.running, 1, #self.running, #stepped + 1, stepped)
  for place = #self.running, 1, -1 do
    if self.running[place].reason then
      leave(self, place)
      self.batch_limit = math.min(self.batch_limit + 1, self.max_batch)
    end
  end
  return stepped
end

for _, name in ipairs { "add", "cancel", "close", "is_idle", "step" } do
  Scheduler[name] = check.method("scheduler:" .. name, SCHEDULER, Scheduler[name])
end

return Scheduler
