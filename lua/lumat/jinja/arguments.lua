--- The arguments of a call, and how they are matched with a function's parameters.
local limits = require "lumat.jinja.limits"

--- The positional arguments are the list's items.
---@class lumat.JinjaArguments
---@field [integer] lumat.JinjaValue
---@field names lumat.JinjaText[] of the keyword arguments
---@field named lumat.JinjaValue[] their values

--- A filter, a test or a method, from values to a value. A function has no subject.
---@alias lumat.JinjaBuiltin fun(subject: any, given: lumat.JinjaArguments): any

local arguments = {}

--- A value for each parameter, or nil.
---@param parameters string[]
---@param given lumat.JinjaArguments
---@return lumat.JinjaValue[]
function arguments.match(parameters, given)
  if #given > #parameters then
    limits.lacks("a call with %d arguments for (%s)", #given, table.concat(parameters, ", "))
  end
  local matched = table.move(given, 1, #given, 1, {})
  for k, name in ipairs(given.names) do
    local place = #parameters
    limits.spend(place)
    while place > 0 and parameters[place] ~= name.bytes do
      place = place - 1
    end
    if place == 0 or matched[place] ~= nil then
      limits.fail("the argument %s is unknown here, or given twice", name.bytes)
    end
    matched[place] = given.named[k]
  end
  return matched
end

--- Lets a Lua function be called with a template's arguments, which follow its subject.
---@param signature string the parameters' names, with a ? after each that is optional
---@param body fun(subject: lumat.JinjaValue, ...: lumat.JinjaValue): lumat.JinjaValue
---@return lumat.JinjaBuiltin
function arguments.taking(signature, body)
  local parameters, required = {}, 0
  for name, mark in signature:gmatch("([%w_]+)(%??)") do
    parameters[#parameters + 1], required = name, required + (mark == "" and 1 or 0)
  end
  return function(subject, given)
    local matched = arguments.match(parameters, given)
    for k = 1, required do
      if matched[k] == nil then
        limits.fail("the argument %s is missing", parameters[k])
      end
    end
    return body(subject, unpack(matched, 1, #parameters))
  end
end

---@param ... lumat.JinjaValue
---@return lumat.JinjaArguments
function arguments.of(...)
  return { names = {}, named = {}, ... }
end

--- The arguments from a place on.
---@param given lumat.JinjaArguments
---@param first integer
---@return lumat.JinjaArguments
function arguments.from(given, first)
  return table.move(given, first, #given, 1, { names = given.names, named = given.named })
end

return arguments
