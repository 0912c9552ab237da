--- The functions that every template can call: Jinja's, and those that transformers adds.
local arguments = require "lumat.jinja.arguments"
local limits = require "lumat.jinja.limits"
local printing = require "lumat.jinja.printing"
local text = require "lumat.jinja.text"
local values = require "lumat.jinja.values"

local taking = arguments.taking

---@type table<string, lumat.JinjaBuiltin>
local functions = {}

functions.range = taking("start stop? step?", function(_, start, stop, step)
  if stop == nil then
    start, stop = 0, start
  end
  start, step = values.expect(start, "int"), values.expect(step == nil and 1 or step, "int")
  if step == 0 then
    limits.fail("the step of a range must not be 0")
  end
  local items, count = {}, math.max(math.ceil((values.expect(stop, "int") - start) / step), 0)
  limits.allow_list(count)
  for k = 1, count do
    items[k] = values.int(start + (k - 1) * step)
  end
  return values.list(items, "range")
end)

--- From a dict or a list of pairs, and from keyword arguments.
function functions.dict(_, given)
  local keys, contents, source = {}, {}, given[1] or values.list {}
  for k, entry in
    ipairs(values.kind(source) == "dict" and values.entries(source) or values.items(source))
  do
    keys[k], contents[k] = unpack(values.unpack(entry, 2))
  end
  table.move(given.names, 1, #given.names, #keys + 1, keys)
  return values.dict(keys, table.move(given.named, 1, #given.named, #contents + 1, contents))
end

function functions.namespace(_, given)
  return { kind = "namespace", by_key = functions.dict(nil, given).by_key }
end

functions.raise_exception = taking("message", function(_, message)
  limits.fail("%s", printing.str(message).bytes)
end)

-- os.date would name them in the host's language.
local MONTHS = {
  "January",
  "February",
  "March",
  "April",
  "May",
  "June",
  "July",
  "August",
  "September",
  "October",
  "November",
  "December",
}
local DAYS = { "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday" }

functions.strftime_now = taking("format", function(_, format)
  local now = os.time()
  local date = os.date("*t", now)
  local names = { B = MONTHS[date.month], A = DAYS[date.wday], p = date.hour < 12 and "AM" or "PM" }
  names.b, names.a = names.B:sub(1, 3), names.A:sub(1, 3)
  limits.spend(4 * #values.expect(format, "str").bytes)
  local filled = format.bytes:gsub("(%%%-?(.?))", function(field, letter)
    return names[letter]
      or letter:find("[YymdejHIMSFT%%]") and os.date(field, now)
      or limits.lacks("%s in strftime_now", field)
  end)
  return text.given(filled)
end)

---@type table<string, lumat.JinjaValue>
local globals = {}

for name, call in pairs(functions) do
  globals[name] = { kind = "function", call = call }
end
for _, name in ipairs { "cycler", "joiner", "lipsum" } do
  globals[name] = {
    kind = "function",
    call = function()
      limits.lacks("the function %s", name)
    end,
  }
end

return globals
