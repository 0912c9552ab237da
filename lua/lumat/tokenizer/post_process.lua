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

---@param template lumat.Template
---@param texts integer[][]
---@param opts { marks: boolean?, max_length: integer? }
---@param keeps_ends boolean whether texts lose their starts, and not their ends
---@return integer[] ids, integer[] types
return function(template, texts, opts, keeps_ends)
  local adds_special, max_length = opts.marks, opts.max_length
  local special_count = adds_special and #template - #texts or 0
  local room = (max_length or math.huge) - special_count
  if room < 0 then
    check.fail(
      "tokenizer:encode",
      "max_length is %d, but the special tokens take %d",
      max_length,
      special_count
    )
  end
  local lengths = lengths_within(#texts[1], #(texts[2] or {}), room)
  local ids, types, count = {}, {}, 0
  for _, item in ipairs(template) do
    local source = texts[item.text] or { item.id }
    local length = lengths[item.text] or adds_special and 1 or 0
    local skipped = keeps_ends and #source - length or 0
    for k = skipped + 1, skipped + length do
      count = count + 1
      ids[count], types[count] = source[k], item.type
    end
  end
  return ids, types
end
