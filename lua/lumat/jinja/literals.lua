--- The values of a template's numbers and quoted strings.
local limits = require "lumat.jinja.limits"
local text = require "lumat.jinja.text"
local unicode = require "lumat.jinja.unicode"
local values = require "lumat.jinja.values"

local literals = {}

local ESCAPED = { a = "\a", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", v = "\v" }
ESCAPED["\n"], ESCAPED["\\"], ESCAPED["'"], ESCAPED['"'] = "", "\\", "'", '"'
local HEX_DIGITS = { x = 2, u = 4, U = 8 }

---@param letter string what follows a backslash
---@param rest string the hexadecimal digits after that
---@return string?
local function unescaped(letter, rest)
  local count, octal = HEX_DIGITS[letter], (letter .. rest):match("^[0-7][0-7]?[0-7]?")
  if ESCAPED[letter] then
    return ESCAPED[letter] .. rest
  elseif octal then
    return unicode.character_of(tonumber(octal, 8)) .. rest:sub(#octal)
  elseif count and #rest >= count then
    return unicode.character_of(tonumber(rest:sub(1, count), 16)) .. rest:sub(count + 1)
  elseif count or letter == "N" then
    limits.lacks("the escape \\%s%s", letter, rest)
  end
end

---@param parts string[] strings that stand side by side, without their quotes
---@return lumat.JinjaText
function literals.string(parts)
  for k, part in ipairs(parts) do
    parts[k] = part:gsub("\\(.)(%x*)", unescaped)
  end
  return text.own(table.concat(parts))
end

---@param digits string
---@return lumat.JinjaValue
function literals.int(digits)
  return values.int(literals.float(digits).number)
end

---@param digits string
---@return lumat.JinjaValue
function literals.float(digits)
  return values.float(tonumber((digits:gsub("_", ""))) or math.huge)
end

return literals
