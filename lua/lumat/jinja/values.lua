--- Python's values, as a template sees them. An int is a Lua number and a bool a Lua boolean.
--- Every other value is a table, whose `kind` is the name of its type.
local limits = require "lumat.jinja.limits"
local text = require "lumat.jinja.text"

---@alias lumat.JinjaValue any

--- A list, tuple, range, dict, dict view or generator. A dict's items are its keys.
---@class lumat.JinjaCollection
---@field kind string
---@field items lumat.JinjaValue[]
---@field by_key? table<any, lumat.JinjaValue>
---@field nesting integer

local values = {}

values.NONE = { kind = "none" }

local EXACT_INTEGERS = 2 ^ 53

---@param value lumat.JinjaValue
---@return string
function values.kind(value)
  return type(value) == "number" and "int" or type(value) == "boolean" and "bool" or value.kind
end

--- Whether an optional argument is there, and is not none.
---@param value lumat.JinjaValue?
---@return boolean
function values.is_given(value)
  return value ~= nil and value ~= values.NONE
end

--- What a missing variable or member gives. It is empty and false, and an error to compute with.
---@param format string why it is missing
---@return lumat.JinjaValue
function values.undefined(format, ...)
  return { kind = "undefined", reason = format:format(...) }
end

--- Raises the error for an operation that the value's type lacks.
---@param value lumat.JinjaValue
---@param format string with a %s for the type
---@return any never
function values.refuse(value, format, ...)
  if values.kind(value) == "undefined" then
    limits.fail("%s", value.reason)
  end
  return limits.fail(format, values.kind(value), ...)
end

--- The value, which must be of the kind.
---@param value lumat.JinjaValue
---@param kind string
---@return lumat.JinjaValue
function values.expect(value, kind)
  if kind == "int" and type(value) == "boolean" then
    return values.number(value)
  elseif values.kind(value) ~= kind then
    values.refuse(value, "got %s where %s is needed", kind)
  end
  return value
end

---@param number number
---@return lumat.JinjaValue
function values.float(number)
  return { kind = "float", number = number }
end

---@param number number a whole one
---@return lumat.JinjaValue
function values.int(number)
  if not values.is_exact(number) then
    limits.lacks("arithmetic with whole numbers from 2^53 on")
  end
  return number == 0 and 0 or number -- never -0
end

--- Whether the Lua number can stand for an int.
---@param number number
---@return boolean
function values.is_exact(number)
  return number % 1 == 0 and math.abs(number) < EXACT_INTEGERS
end

--- The Lua number of an int, a float or a bool.
---@param value lumat.JinjaValue
---@return number?
function values.number(value)
  if type(value) == "table" then
    return value.number
  end
  return value == true and 1 or value or 0
end

---@param contents lumat.JinjaValue[]
---@return integer
local function nesting_around(contents)
  local deepest = 0
  limits.allow_list(#contents)
  for _, item in ipairs(contents) do
    deepest = math.max(deepest, type(item) == "table" and item.nesting or 0)
  end
  if deepest >= limits.MOST_NESTING then
    limits.fail("lists and dicts are nested more than %d deep", limits.MOST_NESTING)
  end
  return deepest + 1
end

---@param items lumat.JinjaValue[]
---@param kind? string "list" unless given
---@return lumat.JinjaCollection
function values.list(items, kind)
  return { kind = kind or "list", items = items, nesting = nesting_around(items) }
end

--- The Lua key that equal values share, if the value can be a dict's key.
---@param value lumat.JinjaValue
---@return any
function values.key(value)
  local kind, number = values.kind(value), values.number(value)
  return kind == "str" and value.bytes or kind == "none" and value or number == number and number
end

---@param keys lumat.JinjaValue[] of which a repeated one keeps its first place and its last value
---@param contents lumat.JinjaValue[]
---@return lumat.JinjaCollection
function values.dict(keys, contents)
  local dict = { kind = "dict", items = {}, by_key = {}, nesting = nesting_around(contents) }
  limits.spend(#keys)
  for k, key in ipairs(keys) do
    local index = values.key(key) or limits.lacks("a key of type %s", values.kind(key))
    if dict.by_key[index] == nil then
      dict.items[#dict.items + 1] = key
    end
    dict.by_key[index] = contents[k]
  end
  return dict
end

--- A dict's keys and values, as tuples.
---@param dict lumat.JinjaCollection
---@return lumat.JinjaCollection[]
function values.entries(dict)
  local entries = {}
  for k, key in ipairs(dict.items) do
    entries[k] = values.list({ key, dict.by_key[values.key(key)] }, "tuple")
  end
  return entries
end

--- What a loop over the value visits, which must not be changed. A generator is then used up.
---@param value lumat.JinjaValue
---@return lumat.JinjaValue[]
function values.items(value)
  local kind = values.kind(value)
  local items = kind == "str" and text.characters(value)
    or kind == "undefined" and {}
    or type(value) == "table" and value.items
    or values.refuse(value, "cannot loop over %s")
  if kind == "generator" then
    value.items = {}
  end
  return items
end

--- The items of a value that must have just so many.
---@param value lumat.JinjaValue
---@param count integer
---@return lumat.JinjaValue[]
function values.unpack(value, count)
  local items = values.items(value)
  if #items ~= count then
    limits.fail("expected %d values to unpack, got %d", count, #items)
  end
  return items
end

---@param value lumat.JinjaValue
---@return integer
function values.length(value)
  local kind = values.kind(value)
  if kind == "generator" then
    limits.fail("a generator has no length; pass it through the filter list")
  end
  return kind == "str" and text.length(value) or #values.items(value)
end

---@param value lumat.JinjaValue? nil for an argument that is left out
---@return boolean
function values.is_true(value)
  if not value then
    return false
  end
  local kind, number = values.kind(value), values.number(value)
  if number then
    return number ~= 0
  elseif kind == "str" then
    return value.bytes ~= ""
  elseif value.items then
    return kind == "generator" or #value.items > 0
  end
  return kind ~= "none" and kind ~= "undefined"
end

return values
