--- What follows a dot or stands in brackets. Nothing here leads out of the template's own values.
local arguments = require "lumat.jinja.arguments"
local limits = require "lumat.jinja.limits"
local strings = require "lumat.jinja.strings"
local text = require "lumat.jinja.text"
local values = require "lumat.jinja.values"

local taking = arguments.taking

local members = {}

local IS_SEQUENCE = { str = true, list = true, tuple = true, range = true }

---@type table<string, table<string, lumat.JinjaBuiltin>>
local METHODS = {
  str = strings,
  dict = {
    get = taking("key default?", function(self, key, default)
      local value = self.by_key[values.key(key)]
      if value ~= nil then
        return value
      end
      return default == nil and values.NONE or default
    end),
    items = taking("", function(self)
      return values.list(values.entries(self), "dict view")
    end),
    keys = taking("", function(self)
      return values.list(self.items, "dict view")
    end),
    values = taking("", function(self)
      local contents = {}
      for k, key in ipairs(self.items) do
        contents[k] = self.by_key[values.key(key)]
      end
      return values.list(contents, "dict view")
    end),
  },
}

-- As in transformers' sandbox, these are undefined, even in a dict that has such a key.
local CHANGES = {
  list = " append clear extend insert pop remove reverse sort ",
  dict = " clear pop popitem setdefault update ",
}

--- The state of a for loop. Its items are chosen one at a time, since the loop's condition may
--- depend on what its body has done.
---@class lumat.JinjaLoop
---@field kind "loop"
---@field index integer
---@field chosen fun(count: number): lumat.JinjaValue[] the items, at least up to that count

---@type table<string, fun(index: integer, chosen: function): lumat.JinjaValue?>
local OF_LOOP = {
  index = function(index)
    return index
  end,
  index0 = function(index)
    return index - 1
  end,
  revindex = function(index, chosen)
    return #chosen(math.huge) - index + 1
  end,
  revindex0 = function(index, chosen)
    return #chosen(math.huge) - index
  end,
  length = function(_, chosen)
    return #chosen(math.huge)
  end,
  first = function(index)
    return index == 1
  end,
  last = function(index, chosen)
    return #chosen(index + 1) == index
  end,
  previtem = function(index, chosen)
    return chosen(index)[index - 1]
  end,
  nextitem = function(index, chosen)
    return chosen(index + 1)[index + 1]
  end,
}

--- A method, or a field of a namespace or a loop.
---@param value lumat.JinjaValue
---@param name string
---@return lumat.JinjaValue?
local function attribute(value, name)
  local kind = values.kind(value)
  local method = METHODS[kind] and METHODS[kind][name]
  if method then
    return { kind = "function", call = method, subject = value }
  elseif kind == "namespace" then
    return value.by_key[name]
  elseif kind == "loop" then
    return (OF_LOOP[name] or limits.lacks("loop.%s", name))(value.index, value.chosen)
  elseif CHANGES[kind] and #name < 16 and CHANGES[kind]:find(" " .. name .. " ", 1, true) then
    return values.undefined("a template may not change a %s, as %s would", kind, name)
  end
end

---@param value lumat.JinjaValue
---@param key lumat.JinjaValue
---@return lumat.JinjaValue?
local function item(value, key)
  local kind, index = values.kind(value), type(key) ~= "table" and values.number(key)
  if kind == "dict" then
    return value.by_key[values.key(key)]
  elseif index and IS_SEQUENCE[kind] then
    local place = index + 1 + (index < 0 and values.length(value) or 0)
    if kind ~= "str" then
      return value.items[place]
    end
    local starts = text.starts(value)
    return starts[place]
      and starts[place + 1]
      and text.sub(value, starts[place], starts[place + 1] - 1)
  end
end

---@param found lumat.JinjaValue?
---@param value lumat.JinjaValue
---@param key lumat.JinjaValue
---@return lumat.JinjaValue
local function or_undefined(found, value, key)
  local kind = values.kind(value)
  if found ~= nil then
    return found
  elseif kind == "undefined" then
    limits.fail("%s", value.reason)
  elseif values.kind(key) ~= "str" then
    return values.undefined("the %s has no item %s", kind, values.number(key) or values.kind(key))
  end
  local format = kind == "dict" and "the %s has no member %q"
    or "the %s has no member %q, or it is not implemented"
  return values.undefined(format, kind, key.bytes:sub(1, 80))
end

--- value.name, in which a method hides a key of the same name.
---@param value lumat.JinjaValue
---@param name lumat.JinjaText
---@return lumat.JinjaValue
function members.attribute(value, name)
  local found = attribute(value, name.bytes)
  if found == nil then
    found = item(value, name)
  end
  return or_undefined(found, value, name)
end

--- value[key], in which a key hides a method.
---@param value lumat.JinjaValue
---@param key lumat.JinjaValue
---@return lumat.JinjaValue
function members.item(value, key)
  local found = item(value, key)
  if found == nil and values.kind(key) == "str" then
    found = attribute(value, key.bytes)
  end
  return or_undefined(found, value, key)
end

--- value[start:stop:step], each of which may be none.
---@param value lumat.JinjaValue
---@param start lumat.JinjaValue
---@param stop lumat.JinjaValue
---@param step lumat.JinjaValue
---@return lumat.JinjaValue
function members.slice(value, start, stop, step)
  local kind = values.kind(value)
  step = values.is_given(step) and values.expect(step, "int") or 1
  if not IS_SEQUENCE[kind] or step == 0 then
    values.refuse(value, "cannot slice %s in steps of %d", step)
  end
  local length, lowest = values.length(value), step < 0 and -1 or 0
  local function clamped(index, default)
    index = values.is_given(index) and values.expect(index, "int") or default
    return math.min(math.max(index < 0 and index + length or index, lowest), lowest + length)
  end
  start, stop = clamped(start, -step * math.huge), clamped(stop, step * math.huge)
  if kind == "str" and step == 1 then
    return text.sub(value, text.starts(value)[start + 1], text.starts(value)[stop + 1] - 1)
  end
  local items = {}
  for k = 1, math.ceil((stop - start) / step) do
    items[k] = item(value, start + (k - 1) * step)
  end
  return kind == "str" and text.join(items) or values.list(items, kind)
end

return members
