--- The methods of Python's strings.
local arguments = require "lumat.jinja.arguments"
local limits = require "lumat.jinja.limits"
local printing = require "lumat.jinja.printing"
local text = require "lumat.jinja.text"
local unicode = require "lumat.jinja.unicode"
local values = require "lumat.jinja.values"

local SPACES, taking = unicode.SPACES, arguments.taking

---@type table<string, lumat.JinjaBuiltin>
local strings = {}

---@param characters lumat.JinjaValue? white space unless given
---@return table<string, true?>
local function set_of(characters)
  if not values.is_given(characters) then
    return SPACES
  end
  local set = {}
  for _, character in ipairs(text.characters(values.expect(characters, "str"))) do
    set[character.bytes] = true
  end
  return set
end

strings.lstrip = taking("chars?", function(self, characters)
  return text.strip_start(self, set_of(characters))
end)
strings.rstrip = taking("chars?", function(self, characters)
  return text.strip_end(self, set_of(characters))
end)
strings.strip = taking("chars?", function(self, characters)
  local set = set_of(characters)
  return text.strip_end(text.strip_start(self, set), set)
end)

---@param count lumat.JinjaValue?
---@return number
local function most_of(count)
  return values.is_given(count) and values.expect(count, "int") >= 0 and values.number(count)
    or math.huge
end

---@param self lumat.JinjaText
---@param separator lumat.JinjaText
---@param most number of cuts
---@return lumat.JinjaText[]
local function split_at(self, separator, most)
  if separator.bytes == "" then
    limits.fail("cannot split at an empty string")
  end
  local parts, first = {}, 1
  repeat
    local found = #parts < most and text.find(self, separator, first)
    parts[#parts + 1] = text.sub(self, first, found and found - 1 or -1)
    first = (found or 0) + #separator.bytes
  until not found
  return parts
end

---@param self lumat.JinjaText
---@param most number of cuts
---@return lumat.JinjaText[]
local function split_words(self, most)
  local words, first = {}, text.seek(self, 1, SPACES, nil)
  while first <= #self.bytes do
    local after = #words < most and text.seek(self, first, SPACES, true) or #self.bytes + 1
    words[#words + 1], first = text.sub(self, first, after - 1), text.seek(self, after, SPACES, nil)
  end
  return words
end

strings.split = taking("sep? maxsplit?", function(self, separator, count)
  return values.list(
    values.is_given(separator) and split_at(self, values.expect(separator, "str"), most_of(count))
      or split_words(self, most_of(count))
  )
end)

local LINE_ENDS = set_of(text.own "\n\v\f\r\x1C\x1D\x1E\u{85}\u{2028}\u{2029}")

strings.splitlines = taking("", function(self)
  local lines, first = {}, 1
  while first <= #self.bytes do
    local after = text.seek(self, first, LINE_ENDS, true)
    local ending = self.bytes:match("^\r\n", after) or self.bytes:match(unicode.CHARACTER, after)
    lines[#lines + 1], first = text.sub(self, first, after - 1), after + #(ending or "")
  end
  return values.list(lines)
end)

strings.replace = taking("old new count?", function(self, old, new, count)
  if values.expect(old, "str").bytes == "" then
    limits.lacks("replacing an empty string")
  end
  return text.join(split_at(self, old, most_of(count)), values.expect(new, "str"))
end)

strings.count = taking("sub", function(self, part)
  return values.expect(part, "str").bytes == "" and text.length(self) + 1
    or #split_at(self, part, math.huge) - 1
end)

strings.find = taking("sub", function(self, part)
  local place = text.find(self, values.expect(part, "str"), 1)
  return place and text.length(text.sub(self, 1, place - 1)) or -1
end)

strings.join = taking("iterable", function(self, iterable)
  local parts = values.items(iterable)
  for _, part in ipairs(parts) do
    values.expect(part, "str")
  end
  return text.join(parts, self)
end)

---@param is_start boolean
---@return lumat.JinjaBuiltin
local function affix_test(is_start)
  return taking("affix", function(self, affixes)
    for _, affix in ipairs(values.kind(affixes) == "tuple" and affixes.items or { affixes }) do
      local size = #values.expect(affix, "str").bytes
      local first = is_start and 1 or math.max(#self.bytes - size, 0) + 1
      limits.allow_text(size)
      if self.bytes:sub(first, first + size - 1) == affix.bytes then
        return true
      end
    end
    return false
  end)
end

strings.startswith, strings.endswith = affix_test(true), affix_test(false)

---@param case "lower"|"upper"
---@return lumat.JinjaBuiltin
local function all_in(case)
  return taking("", function(self)
    return text.recase(self, function()
      return case
    end)
  end)
end

strings.lower, strings.upper = all_in("lower"), all_in("upper")

strings.capitalize = taking("", function(self)
  return text.recase(self, function(previous)
    return previous and "lower" or "title"
  end)
end)
strings.title = taking("", function(self)
  return text.recase(self, function(previous)
    return previous and unicode.has_case(previous) and "lower" or "title"
  end)
end)

--- The argument that a field of a format names.
---@param field string such as "{}", "{0}" or "{name}"
---@param given lumat.JinjaArguments
---@param count integer of the fields "{}" up to this one
---@return lumat.JinjaValue
local function argument_for(field, given, count)
  local name = field:sub(2, -2)
  local value = given[name == "" and count or (tonumber(name) or -1) + 1]
  if value == nil then
    value = values.dict(given.names, given.named).by_key[name]
  end
  return value == nil and limits.fail("format has no argument for %s", field) or value
end

---@param self lumat.JinjaText
---@param given lumat.JinjaArguments
---@return lumat.JinjaText
function strings.format(self, given)
  local parts, first, count, place = {}, 1, 0, self.bytes:find("[{}]")
  limits.spend(#self.bytes / 8)
  while place do
    local doubled = self.bytes:match("^{{", place) or self.bytes:match("^}}", place)
    local field = doubled
      or self.bytes:match("^{[%w_]*}", place)
      or limits.lacks("the format %q", self.bytes:sub(place, place + 20))
    parts[#parts + 1] = text.sub(self, first, place - 1)
    first, count = place + #field, count + (field == "{}" and 1 or 0)
    parts[#parts + 1] = doubled and text.sub(self, place, place)
      or printing.str(argument_for(field, given, count))
    place = self.bytes:find("[{}]", first)
  end
  parts[#parts + 1] = text.sub(self, first)
  return text.join(parts)
end

return strings
