--- What may follow `|`: the filters of lists, together with those of value_filters.lua.
local arguments = require "lumat.jinja.arguments"
local arithmetic = require "lumat.jinja.arithmetic"
local comparison = require "lumat.jinja.comparison"
local limits = require "lumat.jinja.limits"
local members = require "lumat.jinja.members"
local printing = require "lumat.jinja.printing"
local strings = require "lumat.jinja.strings"
local tests = require "lumat.jinja.tests"
local text = require "lumat.jinja.text"
local value_filters = require "lumat.jinja.value_filters"
local values = require "lumat.jinja.values"

local taking = arguments.taking

---@type table<string, lumat.JinjaBuiltin>
local filters = setmetatable({}, { __index = value_filters })

---@param items lumat.JinjaValue[]
---@param convert fun(item: lumat.JinjaValue): lumat.JinjaValue
---@return lumat.JinjaValue[]
local function mapped(items, convert)
  local results = {}
  for k, item in ipairs(items) do
    results[k] = limits.descend(convert, item)
  end
  return results
end

--- A function from an item to its member at a path such as "function.name", or to itself.
---@param path lumat.JinjaValue?
---@param default lumat.JinjaValue?
---@return fun(item: lumat.JinjaValue): lumat.JinjaValue
local function getter(path, default)
  local keys = values.is_given(path) and { path } or {}
  if keys[1] and values.kind(path) == "str" then
    keys = mapped(strings.split(path, arguments.of(text.given ".")).items, function(key)
      return #key.bytes < 16 and tonumber(key.bytes:match("^%d+$") or "") or key
    end)
  end
  return function(item)
    for _, key in ipairs(keys) do
      item = limits.descend(members.item, item, key)
      if values.is_given(default) and values.kind(item) == "undefined" then
        item = default
      end
    end
    return item
  end
end

--- What each item is sorted or told apart by.
---@param items lumat.JinjaValue[]
---@param minds_case lumat.JinjaValue?
---@param path lumat.JinjaValue?
---@return lumat.JinjaValue[]
local function keys_of(items, minds_case, path)
  return mapped(mapped(items, getter(path)), function(key)
    local is_folded = values.kind(key) == "str" and not values.is_true(minds_case)
    return is_folded and strings.lower(key, arguments.of()) or key
  end)
end

--- Equal items keep their order.
---@param value lumat.JinjaValue
---@param is_reversed lumat.JinjaValue?
---@param minds_case lumat.JinjaValue?
---@param path lumat.JinjaValue?
---@return lumat.JinjaCollection
local function sorted(value, is_reversed, minds_case, path)
  local items, places = values.items(value), {}
  local keys = keys_of(items, minds_case, path)
  local precedes = comparison[values.is_true(is_reversed) and ">" or "<"]
  for k = 1, #items do
    places[k] = k
  end
  table.sort(places, function(a, b)
    if comparison["=="](keys[a], keys[b]) then
      return a < b
    end
    return precedes(keys[a], keys[b])
  end)
  return values.list(mapped(places, function(place)
    return items[place]
  end))
end

filters.sort = taking("reverse? case_sensitive? attribute?", function(value, ...)
  local path = select(3, ...)
  if path and values.kind(path) == "str" and text.find(path, text.given ",", 1) then
    limits.lacks("sorting by several attributes")
  end
  return sorted(value, ...)
end)

filters.dictsort = taking("case_sensitive? by? reverse?", function(dict, minds_case, by, reverse)
  local entries = values.list(values.entries(values.expect(dict, "dict")))
  return sorted(entries, reverse, minds_case, values.key(by or 0) == "value" and 1 or 0)
end)

filters.unique = taking("case_sensitive? attribute?", function(value, minds_case, path)
  local items, kept, is_seen = values.items(value), {}, {}
  for k, key in ipairs(keys_of(items, minds_case, path)) do
    local index = values.key(key) or limits.lacks("unique with items of type %s", values.kind(key))
    if not is_seen[index] then
      kept[#kept + 1], is_seen[index] = items[k], true
    end
  end
  return values.list(kept, "generator")
end)

---@param items lumat.JinjaValue[]
---@param place integer
---@return lumat.JinjaValue
local function item_at(items, place)
  return items[place] == nil and values.undefined "the sequence is empty" or items[place]
end

for name, beats in pairs { min = comparison["<"], max = comparison[">"] } do
  filters[name] = taking("case_sensitive? attribute?", function(value, minds_case, path)
    local items, best = values.items(value), 1
    local keys = keys_of(items, minds_case, path)
    for k = 2, #keys do
      best = beats(keys[k], keys[best]) and k or best
    end
    return item_at(items, best)
  end)
end

filters.first = taking("", function(value)
  return item_at(values.items(value), 1)
end)
filters.last = taking("", function(value)
  local items = values.items(value)
  return item_at(items, #items)
end)
filters.list = taking("", function(value)
  return values.list(values.items(value))
end)
filters.length = taking("", values.length)
filters.count = filters.length

filters.reverse = taking("", function(value)
  local kind = values.kind(value)
  local sequence = kind == "str" and value or values.list(values.items(value))
  local reversed = members.slice(sequence, values.NONE, values.NONE, -1)
  return (kind == "str" or kind == "generator") and reversed
    or values.list(reversed.items, "generator")
end)

filters.items = taking("", function(value)
  local is_empty = values.kind(value) == "undefined"
  return values.list(is_empty and {} or values.entries(values.expect(value, "dict")), "generator")
end)

filters.join = taking("d? attribute?", function(value, separator, path)
  local parts = mapped(mapped(values.items(value), getter(path)), printing.str)
  return text.join(parts, separator ~= nil and printing.str(separator) or nil)
end)

filters.sum = taking("attribute? start?", function(value, path, total)
  total = total == nil and 0 or total
  for _, item in ipairs(mapped(values.items(value), getter(path))) do
    total = arithmetic["+"](total, item)
  end
  return total
end)

--- For map and select, whatever is false is empty, even none.
---@param value lumat.JinjaValue
---@return lumat.JinjaValue[]
local function items_if_any(value)
  return values.is_true(value) and values.items(value) or {}
end

--- Applies the filter or test that an argument names, with the arguments after it.
---@param builtins table<string, lumat.JinjaBuiltin>
---@param role "filter"|"test"
---@param given lumat.JinjaArguments
---@param place integer
---@return fun(item: lumat.JinjaValue): lumat.JinjaValue
local function applier(builtins, role, given, place)
  local name, rest = values.expect(given[place], "str").bytes, arguments.from(given, place + 1)
  return function(item)
    return (builtins[name] or limits.lacks("the %s %s", role, name))(item, rest)
  end
end

for name, keeps in pairs { select = true, reject = false, selectattr = true, rejectattr = false } do
  local place = name:find("attr") and 2 or 1
  filters[name] = function(value, given)
    local items, kept = items_if_any(value), {}
    local results = mapped(items, getter(given[place - 1]))
    results = given[place] and mapped(results, applier(tests, "test", given, place)) or results
    for k, result in ipairs(results) do
      if values.is_true(result) == keeps then
        kept[#kept + 1] = items[k]
      end
    end
    return values.list(kept, "generator")
  end
end

local attribute_getter = taking("attribute default?", function(_, path, default)
  return getter(path, default)
end)

function filters.map(value, given)
  local convert = #given > 0 and applier(filters, "filter", given, 1)
    or attribute_getter(nil, given)
  return values.list(mapped(items_if_any(value), convert), "generator")
end

return filters
