--- Single characters in UTF-8, and their properties as Python sees them.
local bit = require "bit"
local limits = require "lumat.jinja.limits"
local native = require "lumat.tokenizer.native"

local unicode = {}

--- The pattern of one character.
unicode.CHARACTER = "[^\x80-\xBF][\x80-\xBF]*"

local SPACES = {}
for space in
  (
    "\t\n\v\f\r\x1C\x1D\x1E\x1F \u{85}\u{A0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}"
    .. "\u{2005}\u{2006}\u{2007}\u{2008}\u{2009}\u{200A}\u{2028}\u{2029}\u{202F}\u{205F}\u{3000}"
  ):gmatch(unicode.CHARACTER)
do
  SPACES[space] = true
end

---@type table<string, true?>
unicode.SPACES = SPACES

---@param character string
---@return integer
function unicode.code_of(character)
  local code = #character == 1 and character:byte() or character:byte() % 2 ^ (7 - #character)
  for k = 2, #character do
    code = code * 64 + character:byte(k) % 64
  end
  return code
end

---@param code integer
---@return string
function unicode.character_of(code)
  if code < 0x80 then
    return string.char(code)
  elseif code > 0x10FFFF or code >= 0xD800 and code < 0xE000 then
    limits.fail("U+%04X is no character", code)
  end
  local rest, room = "", 64
  while code >= room do
    rest, code, room = string.char(0x80 + code % 64) .. rest, bit.rshift(code, 6), room / 2
  end
  return string.char(256 - 2 * room + code) .. rest
end

--- The place of the first byte of the character that has the byte at `place`.
---@param bytes string
---@param place integer
---@return integer
function unicode.start_of(bytes, place)
  while bit.band(bytes:byte(place), 0xC0) == 0x80 do
    place = place - 1
  end
  return place
end

---@param character string
---@return string such as "Lu"
local function category_of(character)
  return (native.describe_character(unicode.code_of(character)))
end

---@param character string
---@return boolean
function unicode.has_case(character)
  return category_of(character):find("^L[lut]") ~= nil
end

local RESULT_FOR = { lower = 2, upper = 3, title = 4 }

---@param character string
---@param case "lower"|"upper"|"title"
---@return string
function unicode.in_case(character, case)
  if #character == 1 then
    return case == "lower" and character:lower() or character:upper()
  end
  return (select(RESULT_FOR[case], native.describe_character(unicode.code_of(character))))
end

---@param character string
---@return boolean
function unicode.is_printable(character)
  return character == " " or not category_of(character):find("^[CZ]")
end

return unicode
