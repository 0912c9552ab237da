--- Equality, order and membership.
local limits = require "lumat.jinja.limits"
local text = require "lumat.jinja.text"
local values = require "lumat.jinja.values"

local equal

--- The first place at which two lists differ, or the place after the shorter one.
---@param a lumat.JinjaValue[]
---@param b lumat.JinjaValue[]
---@return integer
local function first_difference(a, b)
  local place = 1
  while a[place] ~= nil and b[place] ~= nil and equal(a[place], b[place]) do
    place = place + 1
  end
  return place
end

---@param a lumat.JinjaValue
---@param b lumat.JinjaValue
---@return boolean
function equal(a, b)
  limits.spend(1)
  local kind = values.kind(a)
  if values.number(a) then
    return values.number(a) == values.number(b)
  elseif kind ~= values.kind(b) then
    return false
  elseif kind == "str" then
    return a.bytes == b.bytes
  elseif kind == "dict" and #a.items == #b.items then
    for _, key in ipairs(a.items) do
      local other = b.by_key[values.key(key)]
      if other == nil or not equal(a.by_key[values.key(key)], other) then
        return false
      end
    end
    return true
  elseif kind == "list" or kind == "tuple" or kind == "range" then
    return #a.items == #b.items and first_difference(a.items, b.items) > #a.items
  elseif kind == "dict view" then
    limits.lacks("comparing the keys, values or items of two dicts")
  end
  return a == b or kind == "undefined"
end

--- Two Lua numbers or strings that are in the same order as the values.
---@param a lumat.JinjaValue
---@param b lumat.JinjaValue
---@return any, any
local function ranks(a, b)
  local kind = values.kind(a) == values.kind(b) and values.kind(a)
  if values.number(a) and values.number(b) then
    return values.number(a), values.number(b)
  elseif kind == "str" then
    limits.spend(math.min(#a.bytes, #b.bytes) / 64)
    return a.bytes, b.bytes
  elseif kind ~= "list" and kind ~= "tuple" then
    values.refuse(a, "cannot order %s and %s", values.kind(b))
  end
  local place = first_difference(a.items, b.items)
  if place > math.min(#a.items, #b.items) then
    return #a.items, #b.items
  end
  return ranks(a.items[place], b.items[place])
end

---@param item lumat.JinjaValue
---@param whole lumat.JinjaValue
---@return boolean
local function is_in(item, whole)
  local kind = values.kind(whole)
  if kind == "str" then
    return text.find(whole, values.expect(item, "str"), 1) ~= nil
  elseif kind == "dict" then
    return whole.by_key[values.key(item)] ~= nil
  end
  for _, other in ipairs(values.items(whole)) do
    if equal(item, other) then
      return true
    end
  end
  return false
end

--- By the operator.
---@type table<string, fun(a: lumat.JinjaValue, b: lumat.JinjaValue): boolean>
local comparison = { ["=="] = equal, ["in"] = is_in }

comparison["!="] = function(a, b)
  return not equal(a, b)
end
comparison["not in"] = function(a, b)
  return not is_in(a, b)
end
comparison["<"] = function(a, b)
  local x, y = ranks(a, b)
  return x < y
end
comparison["<="] = function(a, b)
  local x, y = ranks(a, b)
  return x <= y
end
comparison[">"] = function(a, b)
  return comparison["<"](b, a)
end
comparison[">="] = function(a, b)
  return comparison["<="](b, a)
end

return comparison
