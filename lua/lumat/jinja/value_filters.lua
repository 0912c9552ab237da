--- The filters of texts, numbers and other single values.
local arguments = require "lumat.jinja.arguments"
local limits = require "lumat.jinja.limits"
local printing = require "lumat.jinja.printing"
local strings = require "lumat.jinja.strings"
local text = require "lumat.jinja.text"
local unicode = require "lumat.jinja.unicode"
local values = require "lumat.jinja.values"

local str, taking = printing.str, arguments.taking

---@type table<string, lumat.JinjaBuiltin>
local filters = {}

for name, method in pairs {
  capitalize = "capitalize",
  lower = "lower",
  upper = "upper",
  trim = "strip",
} do
  filters[name] = function(value, given)
    return strings[method](str(value), given)
  end
end

filters.string = taking("", str)
filters.tojson = taking("ensure_ascii? indent? separators? sort_keys?", printing.json)

filters.safe = taking("", function(value)
  return text.as_markup(str(value))
end)

filters.default = taking("default_value? boolean?", function(value, default, replaces_false)
  if
    values.kind(value) == "undefined"
    or values.is_true(replaces_false) and not values.is_true(value)
  then
    return default == nil and text.given "" or default
  end
  return value
end)
filters.d = filters.default

filters.replace = taking("old new count?", function(value, old, new, count)
  return strings.replace(str(value), arguments.of(str(old), str(new), count))
end)

filters.title = taking("", function(value)
  return text.recase(str(value), function(previous)
    local starts_word = not previous or unicode.SPACES[previous] or previous:find("[-({[<]")
    return starts_word and "upper" or "lower"
  end)
end)

filters.indent = taking("width? first? blank?", function(value, width, with_first, with_blank)
  local margin, newline = printing.indentation(width == nil and 4 or width), text.given "\n"
  local ended = text.join { values.expect(value, "str"), newline }
  local lines = strings.splitlines(ended, arguments.of()).items
  for k, line in ipairs(lines) do
    local is_indented = k == 1 and values.is_true(with_first)
      or k > 1 and (line.bytes ~= "" or values.is_true(with_blank))
    lines[k] = is_indented and text.join { margin, line } or line
  end
  return text.join(lines, newline)
end)

--- The number that the value is or spells.
---@param value lumat.JinjaValue
---@return number?
local function parsed(value)
  if values.kind(value) == "undefined" then
    limits.fail("%s", value.reason)
  elseif values.kind(value) ~= "str" then
    return values.number(value)
  end
  local digits = strings.strip(value, arguments.of()).bytes
  limits.spend(#digits / 8)
  return not digits:find("[^-+.%deE]") and tonumber(digits) or nil
end

filters.int = taking("default?", function(value, default)
  local number = parsed(value)
  return number and values.int((math.modf(number))) or default == nil and 0 or default
end)

filters.float = taking("default?", function(value, default)
  local number = parsed(value)
  return (number or default == nil) and values.float(number or 0) or default
end)

filters.abs = taking("", function(value)
  local size = math.abs(values.number(value) or values.refuse(value, "%s has no absolute value"))
  return values.kind(value) == "float" and values.float(size) or size
end)

return filters
