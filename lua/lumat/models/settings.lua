--- The settings in a model's JSON files: what each must be, and its default.
local check = require "lumat.check"

local settings = {}

--- A setting's kind and default. Without a default it is required, unless it is `optional`.
---@alias lumat.Setting { [1]: lumat.Kind, [2]: any, optional: boolean? }

--- A kind of the values that lumat implements. Any other is refused as not implemented.
---@param ... string|number|boolean
---@return lumat.Kind
function settings.one_of(...)
  local is_known, names = {}, {}
  for k, value in ipairs { ... } do
    is_known[value], names[k] = true, check.describe(value)
  end
  local function accepts(value)
    return is_known[value] == true
  end
  return { words = table.concat(names, ", "), accepts = accepts, is_choice = true }
end

--- The same for the keys of a table.
---@param choices table<string, any>
---@return lumat.Kind
function settings.key_of(choices)
  return settings.one_of(unpack(check.sorted_keys(choices)))
end

--- A setting that must be absent, null or empty.
---@type lumat.Setting
settings.NOT_IMPLEMENTED = {
  {
    words = "null",
    is_choice = true,
    accepts = function(value)
      return type(value) == "table" and next(value) == nil
    end,
  },
  optional = true,
}

--- With a limit, a damaged file is refused before so many things are built.
---@param most integer
---@return lumat.Kind
local function size_up_to(most)
  return check.kind("a whole number from 1 to " .. most, function(value)
    return check.SIZE.accepts(value) and value <= most
  end)
end

settings.LAYER_COUNT, settings.LABEL_COUNT = size_up_to(1000), size_up_to(1000000)

settings.TOKEN_IDS = check.kind("a token's number or a list of them", function(value)
  for _, id in pairs(type(value) == "table" and value or { value }) do
    if not check.COUNT.accepts(id) then
      return false
    end
  end
  return true
end)

--- The known settings among the values, with their defaults filled in.
---@param origin string where the values are from, for errors
---@param values any
---@param known table<string, lumat.Setting>
---@return table
function settings.read(origin, values, known)
  local call, chosen = "models.load: " .. origin, {}
  if type(values) ~= "table" or values[1] ~= nil then
    check.fail(call, "expected a JSON object")
  end
  for _, key in ipairs(check.sorted_keys(known)) do
    local kind, value = known[key][1], values[key]
    if value == nil and known[key][2] == nil and not known[key].optional then
      check.fail(call, "%s is missing", key)
    elseif value == nil then
      chosen[key] = known[key][2]
    elseif kind.is_choice and not kind.accepts(value) then
      local shown = type(value) == "table" and "" or " = " .. check.describe(value)
      check.fail(call, "%s%s is not implemented; lumat takes %s", key, shown, kind.words)
    else
      chosen[key] = check.argument(call, tostring(key), value, kind)
    end
  end
  return chosen
end

return settings
