--- A tokenizer's tokens as a trie of their bytes, to find all that a state of an automaton takes.
--- Within a JSON string nearly all may follow. Those that need no escape and have whole characters
--- are called plain, and are allowed by their length alone, so a walk visits only the others.
local ffi = require "ffi"
local lumat = require "lumat"
local valid_utf8 = require("lumat.tokenizer").valid_utf8

local CPU = { dtype = "float", device = "cpu" }
local LONGEST_PLAIN = 2 ^ 24

-- The nodes are in the order of a walk. Each has the ids from its `first_id` up to the next one's.
-- `next_longer` is the first later node whose subtree has a longer token than this one's.
local Nodes = ffi.typeof [[
  struct {
    int32_t byte, depth, first_id, after_subtree, next_longer;
    float longest_in_subtree;
  } [?]
]]

---@class lumat.Vocabulary
---@field lengths lumat.Matrix each plain token's characters, and infinity for all others
---@field ids ffi.cdata* in the order of their bytes
---@field nodes ffi.cdata*
---@field count integer of the nodes
local Vocabulary = {}
Vocabulary.__index = Vocabulary

--- Special tokens show no text, so they count as empty.
---@param tokenizer lumat.Tokenizer
---@return string[] texts by id
---@return integer[] ids of those that are not empty, sorted by their texts
local function texts_of(tokenizer)
  local texts, ids = {}, {}
  for id = 1, tokenizer:size() do
    texts[id] = tokenizer:is_special(id) and "" or tokenizer:bytes(id)
    ids[#ids + 1] = texts[id] ~= "" and id or nil
  end
  table.sort(ids, function(a, b)
    return texts[a] < texts[b]
  end)
  return texts, ids
end

---@param text string
---@return number
local function plain_length(text)
  local is_plain = not text:find('[%z\1-\31"\\]') and valid_utf8(text) == text
  return is_plain and select(2, text:gsub("[^\x80-\xBF]", "")) or math.huge
end

---@param nodes ffi.cdata*
---@param count integer
local function link_to_longer(nodes, count)
  for place = count - 1, 0, -1 do
    local node, later = nodes[place], place + 1
    while later < count and nodes[later].longest_in_subtree <= node.longest_in_subtree do
      later = nodes[later].next_longer
    end
    node.next_longer = later
  end
end

---@param tokenizer lumat.Tokenizer
---@return lumat.Vocabulary
local function new(tokenizer)
  local texts, ids = texts_of(tokenizer)
  local shared, count = {}, 0 -- the bytes that each token shares with the one before
  for k, id in ipairs(ids) do
    local text, previous, common = texts[id], texts[ids[k - 1]] or "", 0
    while common < #previous and text:byte(common + 1) == previous:byte(common + 1) do
      common = common + 1
    end
    shared[k], count = common, count + #text - common
  end
  local lengths = lumat.full(1, #texts, math.huge, CPU):keep()
  local nodes, length_of, path, made = Nodes(count + 1), lengths:data(), {}, 0
  for k, id in ipairs(ids) do
    local text = texts[id]
    length_of[id - 1] = plain_length(text)
    for depth = shared[k] + 1, #text do
      nodes[made].byte, nodes[made].depth, nodes[made].first_id = text:byte(depth), depth, k - 1
      path[depth], made = made, made + 1
    end
    for depth = 1, #text do
      local node = nodes[path[depth]]
      node.after_subtree = made
      node.longest_in_subtree = math.max(node.longest_in_subtree, length_of[id - 1])
    end
  end
  nodes[count].first_id = #ids
  link_to_longer(nodes, count)
  local self =
    { lengths = lengths, ids = ffi.new("int32_t[?]", #ids), nodes = nodes, count = count }
  for k, id in ipairs(ids) do
    self.ids[k - 1] = id
  end
  return setmetatable(self, Vocabulary)
end

--- A row on the CPU, with 1 for each token that the state takes, and 0 for the others.
---@param state lumat.State
---@param width integer at least
---@return lumat.Matrix
function Vocabulary:allowed(state, width)
  local room, beyond = math.min(state.room or 0, LONGEST_PLAIN), width - self.lengths:ncol()
  local row = lumat.le(self.lengths, room)
  row = beyond > 0 and lumat.concat_cols { row, lumat.zeros(1, beyond, CPU) } or row
  local allowed, nodes, ids, states, place = row:data(), self.nodes, self.ids, { state }, 0
  local longest_decided = state.is_room_exact and LONGEST_PLAIN or room
  while place < self.count do
    local node = nodes[place]
    if node.longest_in_subtree <= longest_decided then
      place = node.next_longer
    elseif states[node.depth][node.byte] then
      states[node.depth + 1], place = states[node.depth][node.byte], place + 1
      for k = node.first_id, nodes[place].first_id - 1 do
        allowed[ids[k] - 1] = 1
      end
    else
      place = node.after_subtree
    end
  end
  return row
end

---@type table<lumat.Tokenizer, lumat.Vocabulary>
local known = setmetatable({}, { __mode = "k" })

---@param tokenizer lumat.Tokenizer
---@return lumat.Vocabulary
return function(tokenizer)
  known[tokenizer] = known[tokenizer] or new(tokenizer)
  return known[tokenizer]
end
