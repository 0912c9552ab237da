--- The settings in a model's JSON files. Each key that transformers, tokenizers or
--- sentence-transformers would act on has a rule, by which it is implemented, refused or harmless:
---
---     local config = folder:settings("config.json", {
---       n_head = { settings.SIZE, 12 },              -- implemented: its kind and its default
---       is_decoder = settings.only(false),           -- any other value is refused by name
---       settings.not_implemented "pruned_heads",     -- refused by name, unless null or empty
---       settings.harmless "use_cache summary_type",  -- say why in a comment
---     })
---
--- The entries of the list part are tables of rules themselves, so families can share them. A key
--- without a rule is ignored, as those libraries ignore it.
local check = require "lumat.check"

local settings = {}

for name in ("BOOLEAN COUNT FRACTION NOT_NEGATIVE POSITIVE SIZE STRING TABLE"):gmatch("%S+") do
  settings[name] = check[name]
end

--- A setting's kind and default. Without a default it is required, unless it is `optional`. An
--- `alias` is another name for it, which wins if the file has both.
---@alias lumat.Setting { [1]: lumat.Kind, [2]: any, optional: boolean?, alias: string? }

---@alias lumat.Rules table<any, any> a lumat.Setting for each key, and more Rules in the list part

--- A kind of the values that lumat implements. Any other is refused as not implemented.
---@param words string
---@param accepts fun(value: any): boolean
---@return lumat.Kind
function settings.choice(words, accepts)
  return { words = words, accepts = accepts, is_choice = true }
end

---@param ... string|number|boolean
---@return lumat.Kind
function settings.one_of(...)
  local is_known, names = {}, {}
  for k, value in ipairs { ... } do
    is_known[value], names[k] = true, check.describe(value)
  end
  return settings.choice(table.concat(names, ", "), function(value)
    return is_known[value] == true
  end)
end

--- The same for the keys of a table.
---@param choices table
---@return lumat.Kind
function settings.key_of(choices)
  return settings.one_of(unpack(check.sorted_keys(choices)))
end

--- One value of that kind, or a list of them.
---@param kind table a lumat.Kind
---@return lumat.Kind
function settings.one_or_more(kind)
  local function accepts(value)
    for _, entry in pairs(type(value) == "table" and value or { value }) do
      if not kind.accepts(entry) then
        return false
      end
    end
    return true
  end
  return {
    words = kind.words .. ", or a list of such",
    accepts = accepts,
    is_choice = kind.is_choice,
  }
end

--- The entries of such a setting, which may also be absent.
---@param value any
---@return any[]
function settings.as_list(value)
  return type(value) == "table" and value or { value }
end

--- A setting of which only these values are implemented. The first is its default.
---@param ... string|number|boolean
---@return lumat.Setting
function settings.only(...)
  return { settings.one_of(...), (...) }
end

local NOTHING = settings.choice("null", function(value)
  return type(value) == "table" and next(value) == nil
end)

--- A setting that must be absent, null or empty.
---@type lumat.Setting
settings.NOT_IMPLEMENTED = { NOTHING, optional = true }

local HARMLESS = { optional = true }

--- The same rule for several keys.
---@param rule any
---@param keys string with spaces between them
---@return lumat.Rules
function settings.each(rule, keys)
  local rules = {}
  for key in keys:gmatch("%S+") do
    rules[key] = rule
  end
  return rules
end

---@param keys string with spaces between them
---@return lumat.Rules
function settings.not_implemented(keys)
  return settings.each(settings.NOT_IMPLEMENTED, keys)
end

--- For keys that change nothing that lumat computes, whatever their values.
---@param keys string with spaces between them
---@return lumat.Rules
function settings.harmless(keys)
  return settings.each(HARMLESS, keys)
end

--- With a limit, a damaged file is refused before so many things are built.
---@param most integer
---@return lumat.Kind
function settings.size_up_to(most)
  return check.kind("a whole number from 1 to " .. most, function(value)
    return check.SIZE.accepts(value) and value <= most
  end)
end

settings.LAYER_COUNT = settings.size_up_to(1000)
settings.LABEL_COUNT = settings.size_up_to(1000000)
settings.TOKEN_IDS = settings.one_or_more(check.kind("a token's number", check.COUNT.accepts))

--- Some files have -1 for a token that the model lacks.
settings.TOKEN_ID = check.kind("a token's number", function(id)
  return type(id) == "number" and id % 1 == 0
end)

--- The id for such a setting, which counts from 0.
---@param number? integer
---@return integer?
function settings.id_of(number)
  return number and number >= 0 and number + 1 or nil
end

--- The rules by their keys alone. A later one replaces an earlier one, and a named one comes last.
---@param rules lumat.Rules
---@param flat? table<string, lumat.Setting> to which they are added
---@return table<string, any>
function settings.flattened(rules, flat)
  flat = flat or {}
  for _, key in ipairs(check.sorted_keys(rules)) do
    if type(key) == "number" then
      settings.flattened(rules[key], flat)
    else
      flat[key] = rules[key]
    end
  end
  return flat
end

--- What is wrong with a setting's value, if anything.
---@param key string
---@param value any
---@param rule lumat.Setting
---@return string?
local function problem_with(key, value, rule)
  local kind = rule[1] --[[@as table]]
  if value == nil then
    return rule[2] == nil and not rule.optional and key .. " is missing" or nil
  elseif kind.accepts(value) then
    return nil
  elseif kind.is_choice then
    local shown = type(value) == "table" and "" or " = " .. check.describe(value)
    return ("%s%s is not implemented; lumat takes %s"):format(key, shown, kind.words)
  end
  return ("%s must be %s, got %s"):format(key, kind.words, check.describe(value))
end

--- The settings among the values, with their defaults filled in; or nil, and what is wrong.
---@param values any
---@param rules lumat.Rules
---@return table? chosen, string? problem
function settings.choose(values, rules)
  if type(values) ~= "table" or values[1] ~= nil then
    return nil, "expected a JSON object"
  end
  local flat, chosen = settings.flattened(rules), {}
  for _, key in ipairs(check.sorted_keys(flat)) do
    local rule = flat[key]
    local name = values[rule.alias] ~= nil and rule.alias or tostring(key)
    if rule ~= HARMLESS then
      local problem = problem_with(name, values[name], rule)
      if problem then
        return nil, problem
      end
      chosen[key] = values[name]
      if chosen[key] == nil then
        chosen[key] = rule[2]
      end
    end
  end
  return chosen
end

--- The same, but what is wrong is an error.
---@param origin string where the values are from
---@param values any
---@param rules lumat.Rules
---@return table
function settings.read(origin, values, rules)
  local chosen, problem = settings.choose(values, rules)
  if problem then
    check.fail("models.load", "%s: %s", origin, problem)
  end
  return chosen --[[@as table]]
end

return settings
