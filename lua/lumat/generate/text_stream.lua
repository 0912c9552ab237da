--- Turns generated ids into text, up to the first stop string.
---
--- Special tokens are not shown, but a stop string may spell them. In the text that is searched,
--- such a token stands as bytes that UTF-8 never has, which no other stop string can match.

---@param id integer
---@return string
local function placeholder(id)
  local digits = tostring(id):gsub(".", function(digit)
    return string.char(0xF5 + tonumber(digit))
  end)
  return "\xC0" .. digits .. "\xC1"
end
local PLACEHOLDER_BYTE = "[\xC0\xC1\xF5-\xFE]"

--- Each stop string as plain text, and again with placeholders if it spells special tokens.
---@param tokenizer lumat.Tokenizer
---@param stops string[]
---@return string[] spellings
---@return table<integer, string> placeholders by id
local function spellings_of(tokenizer, stops)
  local spellings, placeholders = {}, {}
  for _, stop in pairs(stops) do
    local spelled = stop
    for _, id in ipairs(tokenizer:encode(stop, { special = true, marks = false })) do
      if tokenizer:is_special(id) then
        placeholders[id] = placeholder(id)
        spelled = spelled:gsub(tokenizer:token(id):gsub("%p", "%%%0"), placeholders[id])
      end
    end
    spellings[#spellings + 1] = stop
    spellings[#spellings + 1] = spelled ~= stop and spelled or nil
  end
  return spellings, placeholders
end

--- Where the first stop string starts, or else where the end of the text may be the start of one.
---@param text string
---@param stops string[]
---@return integer position
---@return boolean is_whole
local function find_stop(text, stops)
  local whole, partial = math.huge, #text + 1
  for _, stop in ipairs(stops) do
    whole = math.min(whole, text:find(stop, 1, true) or math.huge)
    for length = 1, math.min(#stop - 1, #text) do
      if text:sub(-length) == stop:sub(1, length) then
        partial = math.min(partial, #text - length + 1)
      end
    end
  end
  return whole < math.huge and whole or partial, whole < math.huge
end

--- The result takes each id, and gives the text that is now certain and whether a stop string has
--- appeared. The last call, which may have an end token or no id, gives all that was held back.
---@param tokenizer lumat.Tokenizer
---@param stops string[]
---@param continues boolean whether the first token keeps its space
---@param constraint? lumat.Constraint which has checked each token's bytes as within a text
---@return fun(id?: integer, is_last?: boolean): string, boolean
return function(tokenizer, stops, continues, constraint)
  local spellings, placeholders = spellings_of(tokenizer, stops)
  local decode, held = tokenizer:stream { continues = continues or constraint ~= nil }, ""
  local drops_space = constraint and constraint.allows_first_space
  return function(id, is_last)
    -- A model may have more rows of logits than its tokenizer has tokens.
    local piece = is_last and decode() or id <= tokenizer:size() and decode(id) or ""
    if drops_space and piece ~= "" then
      piece, drops_space = piece:gsub("^ ", ""), false
    end
    local text = held .. piece .. (placeholders[id] or "")
    local position, is_stopped = find_stop(text, spellings)
    position = is_last and not is_stopped and #text + 1 or position
    held = text:sub(position)
    return (text:sub(1, position - 1):gsub(PLACEHOLDER_BYTE, "")), is_stopped
  end
end
