--- Puts a model's special tokens around the ids of one text or a pair, and truncates them.
local check = require "lumat.check"

--- The id of a special token, or the number of a text; and the type of its tokens.
---@alias lumat.Template { id: integer?, text: integer?, type: integer }[]

--- How many tokens each text keeps. The longer loses tokens first, down to half of the room.
---@param first integer
---@param second integer
---@param room number
---@return integer[]
local function lengths_within(first, second, room)
  if first + second <= room then
    return { first, second }
  end
  local shorter = math.min(first, second, math.floor(room / 2))
  return first > second and { room - shorter, shorter } or { shorter, room - shorter }
end

---@class lumat.EncodedText
---@field ids integer[]
---@field offsets? integer[][]

---@param template lumat.Template
---@param texts lumat.EncodedText[]
---@param opts { marks: boolean?, max_length: integer?, offsets: boolean? }
---@param keeps_ends boolean whether texts lose their starts, and not their ends
---@return integer[] ids, integer[] types, integer[][] offsets
return function(template, texts, opts, keeps_ends)
  local adds_special, max_length = opts.marks, opts.max_length
  local special_count = adds_special and #template - #texts or 0
  local room = (max_length or math.huge) - special_count
  if room < 0 then
    local format = "max_length is %d, but the special tokens take %d"
    check.fail("tokenizer:encode", format, max_length, special_count)
  end
  local lengths = lengths_within(#texts[1].ids, texts[2] and #texts[2].ids or 0, room)
  local ids, types, offsets, count = {}, {}, {}, 0
  for _, item in ipairs(template) do
    local source = texts[item.text] or { ids = { item.id }, offsets = { { 1, 0 } } }
    local length = lengths[item.text] or adds_special and 1 or 0
    local skipped = keeps_ends and #source.ids - length or 0
    if opts.offsets then
      table.move(source.offsets, skipped + 1, skipped + length, count + 1, offsets)
    end
    for k = skipped + 1, skipped + length do
      count = count + 1
      ids[count], types[count] = source.ids[k], item.type
    end
  end
  return ids, types, offsets
end
