--- The keys and values of many sequences, in one pair of matrices for each layer. A sequence has
--- the same span of rows in each. A span that is full moves to a gap, and if there is none, all
--- spans are packed into new matrices.
local KVCache = require "lumat.nn.kv_cache"
local internal = require("lumat.native").internal
local lumat = require "lumat"
local placement = require "lumat.placement"

local LEAST_SPARE_ROWS, SPARE_FRACTION, GAPS_FRACTION = 128, 1 / 4, 1 / 2
-- A shorter common start is quicker to read again than to wait for.
local LEAST_SHARED = 16
-- Attention has a faster kernel for a call in which no sequence has more queries.
local FEW_QUERIES = 3

--- Rows that hold the first `length` of the ids. A released span stays while there is room, so that
--- a later prompt can copy the start that it shares.
---@class lumat.Span
---@field ids integer[]
---@field max_rows number that it can come to need
---@field first integer
---@field length integer
---@field capacity integer

---@class lumat.Arena
---@field max_rows integer
---@field max_released integer
---@field size integer the rows of each matrix
---@field layers table<nn.Class, { keys: lumat.Matrix, values: lumat.Matrix }>
---@field spans table<lumat.Span, true>
---@field released lumat.Span[] the oldest first
local Arena = {}
Arena.__index = Arena

---@param max_rows integer
---@param max_released integer
---@return lumat.Arena
function Arena.new(max_rows, max_released)
  local self = setmetatable({ max_rows = max_rows, max_released = max_released }, Arena)
  self.layers = {}
  self:clear()
  return self
end

--- Forgets all spans, and frees the memory.
function Arena:clear()
  for _, layer in pairs(self.layers) do
    layer.keys:free()
    layer.values:free()
  end
  self.size, self.layers, self.spans, self.released = 0, {}, {}, {}
end

---@param span lumat.Span
---@return integer
local function wanted_capacity(span)
  local spare = math.max(LEAST_SPARE_ROWS, math.floor(#span.ids * SPARE_FRACTION))
  return math.min(#span.ids + spare, span.max_rows)
end

--- The spans from first to last.
---@param self lumat.Arena
---@return lumat.Span[]
local function in_order(self)
  local spans = {}
  for span in pairs(self.spans) do
    spans[#spans + 1] = span
  end
  table.sort(spans, function(a, b)
    return a.first < b.first
  end)
  return spans
end

---@param to lumat.Matrix
---@param first integer
---@param from lumat.Matrix
---@param span lumat.Span
local function copy_span(to, first, from, span)
  if span.length > 0 then
    to:rows(first, first + span.length - 1)
      :copy(from:rows(span.first, span.first + span.length - 1))
  end
end

---@param self lumat.Arena
---@param place integer in the list of released spans
local function evict(self, place)
  self.spans[table.remove(self.released, place)] = nil
end

--- The rows that all spans need, and those that they want beyond these.
---@param self lumat.Arena
---@return integer needed, integer spare
local function demand(self)
  local needed, wanted = 0, 0
  for span in pairs(self.spans) do
    needed, wanted = needed + #span.ids, wanted + wanted_capacity(span)
  end
  return needed, wanted - needed
end

--- Moves the spans into new matrices, one matrix at a time. Near the limit, released spans go, and
--- the others get less to spare.
---@param self lumat.Arena
local function repack(self)
  local needed, spare = demand(self)
  while needed + spare > self.max_rows and self.released[1] do
    evict(self, 1)
    needed, spare = demand(self)
  end
  local share = spare > 0 and math.min((self.max_rows - needed) / spare, 1) or 0
  local firsts, used = {}, 0
  for _, span in ipairs(in_order(self)) do
    span.capacity = #span.ids + math.floor(share * (wanted_capacity(span) - #span.ids))
    firsts[span], used = used + 1, used + span.capacity
  end
  self.size = math.min(used + math.floor(used * GAPS_FRACTION), self.max_rows)
  for _, layer in pairs(self.layers) do
    for name, old in pairs(layer) do
      local new = lumat.empty(self.size, old:ncol(), placement(old))
      for span, first in pairs(firsts) do
        copy_span(new, first, old, span)
      end
      layer[name] = new:keep()
      old:free()
    end
  end
  for span, first in pairs(firsts) do
    span.first = first
  end
end

--- The first row of a gap of that size.
---@param self lumat.Arena
---@param capacity integer
---@return integer?
local function find_gap(self, capacity)
  local first = 1
  for _, span in ipairs(in_order(self)) do
    if first + capacity <= span.first then
      return first
    end
    first = span.first + span.capacity
  end
  return first + capacity <= self.size + 1 and first or nil
end

--- Gives the span rows for all of its ids. Those of all open spans must not exceed `max_rows`.
---@param span lumat.Span
function Arena:make_room(span)
  if #span.ids <= span.capacity then
    return
  end
  self.spans[span] = nil
  local first = find_gap(self, wanted_capacity(span))
  self.spans[span] = true
  if not first then
    return repack(self)
  end
  for _, layer in pairs(self.layers) do
    copy_span(layer.keys, first, layer.keys, span)
    copy_span(layer.values, first, layer.values, span)
  end
  span.first, span.capacity = first, wanted_capacity(span)
end

--- A span for the ids, with as long a start as another span has read. It is nil if one is about to
--- read more of that start.
---@param ids integer[] to which the sequence adds
---@param most_shared integer
---@param max_rows number
---@return lumat.Span?
function Arena:open(ids, most_shared, max_rows)
  local span = { ids = ids, max_rows = max_rows, first = 1, length = 0, capacity = 0 }
  local source, soon = nil, 0
  for _, other in ipairs(in_order(self)) do
    local common = 0
    while common < most_shared and other.ids[common + 1] == ids[common + 1] do
      common = common + 1
    end
    soon, common = math.max(soon, common), math.min(common, other.length)
    if common >= LEAST_SHARED and common > span.length then
      source, span.first, span.length = other, other.first, common
    end
  end
  if soon >= span.length + LEAST_SHARED then
    return nil
  end
  for place, released in ipairs(self.released) do
    if released == source and 2 * span.length >= released.length then -- such as an earlier turn
      evict(self, place)
    end
  end
  self:make_room(span)
  return span
end

---@param span lumat.Span whose sequence has left
function Arena:release(span)
  span.ids = table.move(span.ids, 1, span.length, 1, {})
  span.max_rows, span.capacity = span.length, span.length
  if span.length < LEAST_SHARED then
    self.spans[span] = nil
    return
  end
  table.insert(self.released, span)
  if #self.released > self.max_released then
    evict(self, 1)
  end
end

--- Where one call of the model has its sequences in the arena.
---@class lumat.Places
---@field arena lumat.Arena
---@field first integer[] each sequence's first new position
---@field rows integer[] of the arena, for the new positions
---@field runs table[] of sequences that take the same kernel of attention
---@field has_run table<nn.Class, true>
local Places = {}
Places.__index = Places

---@param spans lumat.Span[]
---@param lengths integer[] how many ids each is about to read
---@return lumat.Places
function Arena:places(spans, lengths)
  local first, rows, runs = {}, {}, {}
  for k, span in ipairs(spans) do
    local run, has_few = runs[#runs], lengths[k] <= FEW_QUERIES
    if not run or run.has_few ~= has_few then
      run =
        { has_few = has_few, first = #rows + 1, lengths = {}, key_lengths = {}, key_starts = {} }
      runs[#runs + 1] = run
    end
    for position = span.length, span.length + lengths[k] - 1 do
      rows[#rows + 1] = span.first + position
    end
    first[k], run.last = span.length + 1, #rows
    table.insert(run.lengths, lengths[k])
    table.insert(run.key_lengths, span.length + lengths[k])
    table.insert(run.key_starts, span.first)
  end
  local places = { arena = self, first = first, rows = rows, runs = runs, has_run = {} }
  return setmetatable(places, Places)
end

--- Stores a layer's new keys and values, and attends to all that each sequence has.
---@param layer nn.Class
---@param q lumat.Matrix
---@param k lumat.Matrix
---@param v lumat.Matrix
---@param opts table for lumat.attention, which gets the geometry
---@return lumat.Matrix
function Places:attend(layer, q, k, v, opts)
  KVCache.check_use(layer.class_name, layer, self.has_run[layer])
  self.has_run[layer] = true
  local arena, results = self.arena, {}
  if not arena.layers[layer] then
    local where = placement(k, KVCache.dtype_for(layer, k))
    local keys, values =
      lumat.empty(arena.size, k:ncol(), where), lumat.empty(arena.size, v:ncol(), where)
    arena.layers[layer] = { keys = keys:keep(), values = values:keep() }
  end
  local keys, values = arena.layers[layer].keys, arena.layers[layer].values
  internal.put_rows(self.rows, keys, k, values, v)
  for place, run in ipairs(self.runs) do
    opts.lengths, opts.key_lengths, opts.key_starts = run.lengths, run.key_lengths, run.key_starts
    results[place] = lumat.attention(q:rows(run.first, run.last), keys, values, opts)
  end
  return #results == 1 and results[1] or lumat.concat_rows(results)
end

return Arena
