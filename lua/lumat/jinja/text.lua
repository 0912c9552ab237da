--- Strings that know, for each byte, whether the template wrote it or was given it. Every string
--- of a rendering is made here, and so no operation can pass a given byte off as the template's.
local ffi = require "ffi"
local limits = require "lumat.jinja.limits"
local unicode = require "lumat.jinja.unicode"

-- string.find can take quadratic time.
ffi.cdef [[
  const char* lumat_memmem(const char* text, size_t size, const char* part, size_t part_size)
    asm("memmem");
]]

---@class lumat.JinjaText
---@field kind "str"
---@field bytes string valid UTF-8
---@field origins string text.OWN or text.GIVEN for each byte
---@field is_markup? boolean whether it has passed the filter `safe`
---@field package starts? integer[]

local text = { OWN = "o", GIVEN = "g" }

---@param bytes string
---@param origins string
---@param is_markup? boolean
---@return lumat.JinjaText
local function new(bytes, origins, is_markup)
  return { kind = "str", bytes = bytes, origins = origins, is_markup = is_markup }
end

---@param bytes string
---@param origin string
---@return lumat.JinjaText
local function of_one_origin(bytes, origin)
  limits.allow_text(#bytes)
  return new(bytes, origin:rep(#bytes))
end

--- What the template spells, which may be a special token.
---@param bytes string
---@return lumat.JinjaText
function text.own(bytes)
  return of_one_origin(bytes, text.OWN)
end

--- What comes from the caller or is computed, and stays text.
---@param bytes string
---@return lumat.JinjaText
function text.given(bytes)
  return of_one_origin(bytes, text.GIVEN)
end

---@param whole lumat.JinjaText
---@return lumat.JinjaText
function text.as_markup(whole)
  return new(whole.bytes, whole.origins, true)
end

---@param whole lumat.JinjaText
---@param first integer a byte's place, as for string.sub
---@param last? integer
---@return lumat.JinjaText
function text.sub(whole, first, last)
  local bytes = whole.bytes:sub(first, last)
  limits.allow_text(#bytes)
  return new(bytes, whole.origins:sub(first, last), whole.is_markup)
end

---@param parts lumat.JinjaText[]
---@param separator? lumat.JinjaText
---@return lumat.JinjaText
function text.join(parts, separator)
  separator = separator or new("", "")
  local size, bytes, origins = #separator.bytes * math.max(#parts - 1, 0), {}, {}
  for k, part in ipairs(parts) do
    size, bytes[k], origins[k] = size + #part.bytes, part.bytes, part.origins
  end
  limits.spend(#parts)
  limits.allow_text(size)
  return new(table.concat(bytes, separator.bytes), table.concat(origins, separator.origins))
end

---@param part lumat.JinjaText
---@param count integer
---@return lumat.JinjaText
function text.rep(part, count)
  count = part.bytes == "" and 0 or math.max(count, 0)
  limits.allow_text(#part.bytes * count)
  return new(part.bytes:rep(count), part.origins:rep(count), part.is_markup)
end

--- Replaces each character that matches the pattern. What it becomes has its origin.
---@param whole lumat.JinjaText
---@param pattern string
---@param replace fun(character: string, place: integer): string?
---@return lumat.JinjaText
function text.map(whole, pattern, replace)
  local origins, next_place, size = {}, 1, #whole.bytes
  limits.spend(size / 8)
  local bytes = whole.bytes:gsub("()(" .. pattern .. ")", function(place, character)
    local result = replace(character, place) or character
    size = size + #result - #character
    limits.spend(2)
    if #result ~= #character then
      origins[#origins + 1] = whole.origins:sub(next_place, place - 1)
        .. whole.origins:sub(place, place):rep(#result)
      next_place = place + #character
    end
    return result
  end)
  limits.allow_text(size)
  return new(bytes, table.concat(origins) .. whole.origins:sub(next_place), whole.is_markup)
end

--- Puts each character in the case that is chosen by the one before it.
---@param whole lumat.JinjaText
---@param case_after fun(previous: string?): "lower"|"upper"|"title"
---@return lumat.JinjaText
function text.recase(whole, case_after)
  local previous
  return text.map(whole, unicode.CHARACTER, function(character, place)
    local case = case_after(previous)
    local is_final_sigma = character == "Σ"
      and case == "lower"
      and unicode.has_case(previous or " ")
      and not unicode.has_case(whole.bytes:match(unicode.CHARACTER, place + #character) or " ")
    previous = character
    return is_final_sigma and "ς" or unicode.in_case(character, case)
  end)
end

--- The place of each character's first byte, and then the place after the last.
---@param whole lumat.JinjaText
---@return integer[]
function text.starts(whole)
  if not whole.starts then
    local starts, count = {}, 0
    limits.spend(#whole.bytes / 8)
    for place = 1, #whole.bytes + 1 do
      local byte = whole.bytes:byte(place) or 0
      if byte < 0x80 or byte >= 0xC0 then
        count = count + 1
        starts[count] = place
      end
    end
    whole.starts = starts
  end
  return whole.starts
end

--- Iterates over the stretches that the template wrote: the place of each, and its bytes.
---@param whole lumat.JinjaText
---@return fun(): integer, string
function text.own_parts(whole)
  local next_part = whole.origins:gmatch("()" .. text.OWN .. "+()") ---@type fun(): any, any
  return function()
    local first, after = next_part()
    return first, first and whole.bytes:sub(first, after - 1)
  end
end

--- The number of characters.
---@param whole lumat.JinjaText
---@return integer
function text.length(whole)
  return #text.starts(whole) - 1
end

---@param whole lumat.JinjaText
---@return lumat.JinjaText[]
function text.characters(whole)
  local starts, characters = text.starts(whole), {}
  limits.allow_list(#starts - 1)
  for k = 1, #starts - 1 do
    characters[k] = text.sub(whole, starts[k], starts[k + 1] - 1)
  end
  return characters
end

--- The place of the first byte of the part, from the place `from` on.
---@param whole lumat.JinjaText
---@param part lumat.JinjaText
---@param from integer at most the place after the last byte
---@return integer?
function text.find(whole, part, from)
  local start, size = ffi.cast("const char*", whole.bytes), #whole.bytes
  local found = ffi.C.lumat_memmem(start + from - 1, size - from + 1, part.bytes, #part.bytes)
  local place = found ~= nil and tonumber(found - start) + 1 or nil
  limits.spend(1 + ((place or size) - from + #part.bytes) / 32)
  return place
end

--- The first place from `place` on whose character is in the set, or is not.
---@param whole lumat.JinjaText
---@param place integer
---@param set table<string, true?>
---@param is_wanted true?
---@return integer
function text.seek(whole, place, set, is_wanted)
  local character = whole.bytes:match(unicode.CHARACTER, place)
  while character and set[character] ~= is_wanted do
    limits.spend(1)
    place = place + #character
    character = whole.bytes:match(unicode.CHARACTER, place)
  end
  return place
end

---@param whole lumat.JinjaText
---@param set table<string, true?> of the characters to remove
---@return lumat.JinjaText
function text.strip_start(whole, set)
  return text.sub(whole, text.seek(whole, 1, set, nil))
end

---@param whole lumat.JinjaText
---@param set table<string, true?>
---@return lumat.JinjaText
function text.strip_end(whole, set)
  local last = #whole.bytes
  while last > 0 and set[whole.bytes:sub(unicode.start_of(whole.bytes, last), last)] do
    limits.spend(1)
    last = unicode.start_of(whole.bytes, last) - 1
  end
  return text.sub(whole, 1, last)
end

return text
