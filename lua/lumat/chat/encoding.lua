--- From a rendered prompt to its ids. A mark, which is a special token or one that separates turns,
--- counts only where the template wrote all of it.
local check = require "lumat.check"
local text = require "lumat.jinja.text"
local unicode = require "lumat.jinja.unicode"

local encoding = {}

---@class lumat.PromptEncoder
---@field tokenizer lumat.Tokenizer
---@field turn_marks table<integer, string> those that are not special, by their ids
---@field max_length? integer

---@param self lumat.PromptEncoder
---@param bytes string
---@param special boolean
---@return integer[]
local function encode(self, bytes, special)
  local opts = { special = special, marks = false, max_length = self.max_length }
  return (self.tokenizer:encode(bytes, opts))
end

---@param self lumat.PromptEncoder
---@param ids integer[]
---@return integer[]
local function marks_among(self, ids)
  local marks = {}
  for _, id in ipairs(ids) do
    marks[#marks + 1] = (self.turn_marks[id] or self.tokenizer:is_special(id)) and id or nil
  end
  return marks
end

--- The marks that the template wrote, and the texts before each and after the last.
---@param self lumat.PromptEncoder
---@param prompt lumat.JinjaText
---@return integer[] marks, string[] texts
local function split(self, prompt)
  local marks, texts, after_mark = {}, {}, 1
  for start, own in text.own_parts(prompt) do
    local place = 1
    for _, id in ipairs(marks_among(self, encode(self, own, true))) do
      local first, last = own:find(self.tokenizer:token(id), place, true)
      if first then -- and not only after the normalizer
        marks[#marks + 1], texts[#marks + 1] = id, prompt.bytes:sub(after_mark, start + first - 2)
        place, after_mark = last + 1, start + last
      end
    end
  end
  texts[#marks + 1] = prompt.bytes:sub(after_mark)
  return marks, texts
end

--- Adds the ids of a text, none of which is a mark. The tokenizer would find the turn marks that
--- are not special, so the text is cut inside each.
---@param self lumat.PromptEncoder
---@param call string
---@param bytes string
---@param ids integer[]
local function add_plain(self, call, bytes, ids)
  local cuts, first = { #bytes + 1 }, 1
  for _, token in pairs(self.turn_marks) do
    local head = token:match(unicode.CHARACTER)
    for place in bytes:gmatch("()" .. token:gsub("%p", "%%%0")) do
      cuts[#cuts + 1] = place + #head
    end
  end
  table.sort(cuts)
  for _, cut in ipairs(cuts) do
    -- The token before a text decides whether that gets a space, or loses its own.
    local previous, part = ids[#ids], bytes:sub(first, cut - 1)
    local opts = { max_length = self.max_length and self.max_length + 1 }
    local own = self.tokenizer:encode_parts(previous and { previous, part } or { part }, opts)
    for k = previous and 2 or 1, #own do
      local id = own[k]
      if self.turn_marks[id] then
        local format = "a message spells %s, which the tokenizer cannot take as text"
        check.fail(call, format, self.turn_marks[id])
      end
      ids[#ids + 1] = id
    end
    first = cut
  end
end

---@param call string
---@param tokenizer lumat.Tokenizer
---@param prompt lumat.JinjaText
---@param turn_marks integer[]
---@param max_length? integer a prompt of this length is to be refused, so its ids do not matter
---@return integer[]
function encoding.ids(call, tokenizer, prompt, turn_marks, max_length)
  local self = { tokenizer = tokenizer, turn_marks = {}, max_length = max_length }
  for _, id in ipairs(turn_marks) do
    self.turn_marks[id] = not tokenizer:is_special(id) and tokenizer:token(id) or nil
  end
  -- As one text, like transformers, since a mark may change the white space beside it.
  local whole = encode(self, prompt.bytes, true)
  if #whole == max_length then
    return whole
  end
  local marks, texts = split(self, prompt)
  local is_ordinary = table.concat(marks_among(self, whole), " ") == table.concat(marks, " ")
  for _, bytes in ipairs(texts) do
    is_ordinary = is_ordinary and #marks_among(self, encode(self, bytes, true)) == 0
  end
  if is_ordinary then
    return whole
  end
  local ids = {}
  for k, bytes in ipairs(texts) do
    add_plain(self, call, bytes, ids)
    ids[#ids + 1] = marks[k]
  end
  return ids
end

return encoding
