--- Values as text, in the ways of Python's str, repr and json.dumps.
local comparison = require "lumat.jinja.comparison"
local limits = require "lumat.jinja.limits"
local text = require "lumat.jinja.text"
local unicode = require "lumat.jinja.unicode"
local values = require "lumat.jinja.values"

local printing = {}

--- How a value is spelled.
---@class lumat.JinjaStyle
---@field words table<any, string> for true, false, none and the floats that are not finite
---@field quote fun(value: lumat.JinjaText): lumat.JinjaText
---@field comma lumat.JinjaText
---@field colon lumat.JinjaText
---@field indent? lumat.JinjaText
---@field sorts_keys? boolean
---@field is_json? boolean

local PYTHON_WORDS =
  { [true] = "True", [false] = "False", none = "None", undefined = "Undefined", inf = "inf" }
local JSON_WORDS =
  { [true] = "true", [false] = "false", none = "null", inf = "Infinity", nan = "NaN" }

local ESCAPES = { ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }
local JSON_ESCAPES = { ['"'] = '\\"', ["\b"] = "\\b", ["\f"] = "\\f" }
local HTML_ESCAPES =
  { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ["'"] = "&#39;", ['"'] = "&#34;" }

--- The fewest digits that give the number back.
---@param number number
---@param words table<any, string>
---@return string
local function float_digits(number, words)
  if number ~= number then
    return words.nan or "nan"
  elseif math.abs(number) == math.huge then
    return (number < 0 and "-" or "") .. words.inf
  end
  local decimals, digits = 0, ("%.0e"):format(number)
  while tonumber(digits) ~= number do
    limits.spend(2)
    decimals = decimals + 1
    digits = ("%." .. decimals .. "e"):format(number)
  end
  local exponent = tonumber(digits:match("e(.*)"))
  if exponent < -4 or exponent >= 16 then
    return digits
  end
  return ("%." .. math.max(decimals - exponent, 1) .. "f"):format(number)
end

---@param opening string
---@param middle lumat.JinjaText
---@param closing string
---@return lumat.JinjaText
local function between(opening, middle, closing)
  return text.join { text.given(opening), middle, text.given(closing) }
end

---@param value lumat.JinjaText
---@return lumat.JinjaText
local function python_string(value)
  local quote = value.bytes:find("'", 1, true) and not value.bytes:find('"', 1, true) and '"' or "'"
  local escaped = text.map(value, "[%c\\'\xC0-\xFF][\x80-\xBF]*", function(character)
    if ESCAPES[character] or character == quote then
      return ESCAPES[character] or "\\'"
    elseif not unicode.is_printable(character) then
      local code = unicode.code_of(character)
      return (code < 0x100 and "\\x%02x" or code < 0x10000 and "\\u%04x" or "\\U%08x"):format(code)
    end
  end)
  return between(quote, escaped, quote)
end

---@param character string
---@return string
local function json_escape(character)
  local code = unicode.code_of(character)
  return ESCAPES[character]
    or JSON_ESCAPES[character]
    or code < 0x10000 and ("\\u%04x"):format(code)
    or ("\\u%04x\\u%04x"):format(0xD7C0 + math.floor(code / 0x400), 0xDC00 + code % 0x400)
end

local spell

--- The items of a list, or the members of a dict.
---@param value lumat.JinjaCollection
---@param style lumat.JinjaStyle
---@param margin? lumat.JinjaText
---@return lumat.JinjaText[]
local function spell_contents(value, style, margin)
  local parts = table.move(value.items, 1, #value.items, 1, {})
  if value.by_key and style.sorts_keys then
    limits.spend(#parts * math.log(#parts + 1))
    table.sort(parts, comparison["<"])
  end
  for k, item in ipairs(parts) do
    parts[k] = spell(item, style, margin)
    if value.by_key then
      local key = style.is_json and values.kind(item) ~= "str" and style.quote(parts[k]) or parts[k]
      local member = spell(value.by_key[values.key(item)], style, margin)
      parts[k] = text.join { key, style.colon, member }
    end
  end
  return parts
end

---@param value lumat.JinjaValue
---@param style lumat.JinjaStyle
---@param margin? lumat.JinjaText what starts a line at this depth, if the style has an indent
---@return lumat.JinjaText
function spell(value, style, margin)
  local kind = values.kind(value)
  if kind == "str" then
    return style.quote(value)
  elseif kind == "int" then
    return text.given(("%.0f"):format(value))
  elseif kind == "float" then
    return text.given(value.digits or float_digits(value.number, style.words))
  elseif kind ~= "list" and kind ~= "tuple" and kind ~= "dict" then
    local word = style.words[value] or style.words[kind]
    return text.given(word or values.refuse(value, "printing a %s is not implemented"))
  end
  local inner = margin and text.join { margin, style.indent }
  local parts = spell_contents(value, style, inner)
  local middle = text.join(parts, text.join { style.comma, inner })
  if margin and #parts > 0 then
    middle = text.join { inner, middle, margin }
  end
  if kind == "tuple" and not style.is_json then
    return between("(", middle, #parts == 1 and ",)" or ")")
  end
  return kind == "dict" and between("{", middle, "}") or between("[", middle, "]")
end

local PYTHON =
  { words = PYTHON_WORDS, quote = python_string, comma = text.given ", ", colon = text.given ": " }

--- What {{ value }} writes.
---@param value lumat.JinjaValue
---@return lumat.JinjaText
function printing.str(value)
  local kind = values.kind(value)
  return kind == "str" and value or kind == "undefined" and text.given "" or spell(value, PYTHON)
end

--- transformers' tojson, which unlike Jinja's keeps the order of keys and escapes no HTML.
---@param value lumat.JinjaValue
---@param is_ascii lumat.JinjaValue?
---@param indent lumat.JinjaValue?
---@param separators lumat.JinjaValue?
---@param sorts_keys lumat.JinjaValue?
---@return lumat.JinjaText
function printing.json(value, is_ascii, indent, separators, sorts_keys)
  local escaped = values.is_true(is_ascii) and '[%c"\\\xC0-\xFF][\x80-\xBF]*' or '[%z\1-\31"\\]'
  local style = { words = JSON_WORDS, is_json = true, comma = PYTHON.comma, colon = PYTHON.colon }
  style.sorts_keys = values.is_true(sorts_keys)
  function style.quote(string)
    return between('"', text.map(string, escaped, json_escape), '"')
  end
  if values.is_given(indent) then
    style.comma, style.indent = text.given ",", printing.indentation(indent)
  end
  if values.is_given(separators) then
    local pair = values.unpack(separators, 2)
    style.comma, style.colon = values.expect(pair[1], "str"), values.expect(pair[2], "str")
  end
  return spell(value, style, style.indent and text.given "\n")
end

---@param width lumat.JinjaValue a text, or a number of spaces
---@return lumat.JinjaText
function printing.indentation(width)
  return values.kind(width) == "str" and width
    or text.rep(text.given " ", values.expect(width, "int"))
end

--- Jinja does this to whatever is added to a text that has passed the filter `safe`.
---@param value lumat.JinjaText
---@return lumat.JinjaText
function printing.html(value)
  return value.is_markup and value
    or text.map(value, "[&<>'\"]", function(character)
      return HTML_ESCAPES[character]
    end)
end

return printing
