--- The automata of JSON's strings, which are valid UTF-8 even after their escapes are read.
local automaton = require "lumat.generate.constraint.automaton"

local strings = {}

local QUOTE, BACKSLASH = ('"\\'):byte(1, 2)

-- A surrogate comes only in a pair.
local ESCAPE = '["\\/bfnrt]|u([0-9a-cA-CefEF][%x]{3,3}|[dD][0-7][%x]{2,2}'
  .. "|[dD][89abAB][%x]{2,2}\\u[dD][c-fC-F][%x]{2,2})"

--- What may follow each first byte of a character.
local REST_OF_CHARACTER = {
  ["[\xC2-\xDF]"] = "[\x80-\xBF]",
  ["[\xE0]"] = "[\xA0-\xBF][\x80-\xBF]",
  ["[\xE1-\xEC\xEE\xEF]"] = "[\x80-\xBF]{2,2}",
  ["[\xED]"] = "[\x80-\x9F][\x80-\xBF]",
  ["[\xF0]"] = "[\x90-\xBF][\x80-\xBF]{2,2}",
  ["[\xF1-\xF3]"] = "[\x80-\xBF]{3,3}",
  ["[\xF4]"] = "[\x80-\x8F][\x80-\xBF]{2,2}",
  ["[\\]"] = ESCAPE,
}

local DATE = "[1-9][0-9]{3,3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])"
  .. "|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
  .. "|([1-9][0-9](0[48]|[2468][048]|[13579][26])|2000)-02-29"
local CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9]"
local TIME = CLOCK .. ":[0-5][0-9](|.[0-9]{1,6})(Z|[+-]" .. CLOCK .. ")"
local HOST = "([a-z0-9]{1,20}(|-[a-z0-9]{1,20}).){1,3}[a-z]{2,12}"

--- For each `format`: the usual ones among its texts, and their least and most lengths.
---@type table<string, { pattern: string, least: integer, most: integer }>
strings.FORMATS = {
  date = { pattern = DATE, least = 10, most = 10 },
  time = { pattern = TIME, least = 9, most = 21 },
  ["date-time"] = { pattern = ("(%s)T%s"):format(DATE, TIME), least = 20, most = 32 },
  uuid = { pattern = "[%x]{8,8}(-[%x]{4,4}){3,3}-[%x]{12,12}", least = 36, most = 36 },
  email = {
    pattern = "[a-zA-Z0-9_+-]{1,20}(.[a-zA-Z0-9_+-]{1,20}){0,2}@" .. HOST,
    least = 6,
    most = 201,
  },
  uri = {
    pattern = "http(|s)://" .. HOST .. "(|/[a-zA-Z0-9/._~?=&+-]{0,200})",
    least = 11,
    most = 347,
  },
}

--- The characters that are left of a string, and its closing quote.
---@param least number
---@param most number
---@param after lumat.State
---@return lumat.State
local function characters(least, most, after)
  return automaton.state(function(state)
    if most > 0 then
      local is_loop = least <= 0 and most == math.huge
      local rest = is_loop and state or characters(least - 1, most - 1, after)
      automaton.add(state, "[ -\127]", rest)
      for first, pattern in pairs(REST_OF_CHARACTER) do
        automaton.add(state, first, automaton.pattern(pattern, rest))
      end
    end
    state[QUOTE], state.room, state.is_room_exact = least <= 0 and after or nil, most, true
  end)
end

---@param shape lumat.Shape
---@param after lumat.State
---@return lumat.State
function strings.of_shape(shape, after)
  local format = strings.FORMATS[shape.format]
  return {
    [QUOTE] = format and automaton.pattern(format.pattern, { [QUOTE] = after })
      or characters(shape.minLength, shape.maxLength, after),
  }
end

---@param format string
---@param text string
---@return boolean
function strings.has_format(format, text)
  local start = automaton.pattern(strings.FORMATS[format].pattern, automaton.FINAL)
  local state = automaton.follow(start, text)
  return state ~= nil and state.is_final == true
end

--- As long as the string may still become one of the names, it has no escape that could spell one.
---@param any lumat.State within any string
---@param names table<string, any>
---@param place integer
---@return lumat.State
local function avoiding(any, names, place)
  return automaton.state(function(state)
    automaton.copy(state, any)
    local groups, ended = automaton.by_byte(names, place)
    for byte, group in pairs(groups) do
      state[byte] = any[byte] and avoiding(any[byte], group, place + 1)
    end
    state[BACKSLASH], state[QUOTE] = nil, not ended and any[QUOTE] or nil
  end)
end

--- Any string but these.
---@param names table<string, any>
---@param after lumat.State
---@return lumat.State
function strings.other_than(names, after)
  local any = characters(0, math.huge, after)
  return { [QUOTE] = next(names) and avoiding(any, names, 1) or any }
end

return strings
