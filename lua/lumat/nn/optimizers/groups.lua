--- Groups of parameters whose settings differ from their optimizer's.
local check = require "lumat.check"

local groups = {}

local SELECTION = check.kind("a table of parameters, a pattern or a function", function(value)
  return type(value) == "table" or type(value) == "string" or type(value) == "function"
end)

--- The test of whether a group's `params` selects a parameter.
---@param call string
---@param selection nn.Selection
---@param params table<string|number, lumat.Matrix>
---@return fun(key: any, matrix: lumat.Matrix): any
local function selector(call, selection, params)
  if type(selection) == "function" then
    return selection
  elseif type(selection) == "string" then
    return function(key)
      local is_valid, found = pcall(string.find, key, selection)
      if not is_valid then
        check.fail(call, "%q is no Lua pattern: %s", selection, found)
      end
      return found
    end
  end
  local is_listed = {}
  for _, matrix in pairs(params) do
    is_listed[matrix] = false
  end
  for key, matrix in pairs(selection) do
    if is_listed[matrix] == nil then
      check.fail(call, "params[%s] is not among the optimizer's parameters", check.describe(key))
    end
    is_listed[matrix] = true
  end
  return function(_, matrix)
    return is_listed[matrix]
  end
end

--- Turns the option `groups` into the optimizer's. A parameter joins the first that selects it.
---@param optimizer nn.OptimizerBase
---@param given table[]
---@return nn.Group[]
function groups.new(optimizer, given)
  local known = { params = { SELECTION } }
  for name, option in pairs(optimizer.options) do
    known[name] = { option[1] } -- without a default
  end
  local made, is_taken = {}, {}
  for k, position in ipairs(check.sorted_keys(given)) do
    if position ~= k then
      local format = "groups must be a list of tables, but has the key %s"
      check.fail(optimizer.name, format, check.describe(position))
    end
    local call = ("%s: group %d"):format(optimizer.name, k)
    local group = check.options(call, known, given[k])
    local selection = check.argument(call, "params", group.params, SELECTION)
    local selects = selector(call, selection, optimizer.params)
    group.params, group.keys = nil, {}
    for _, key in ipairs(optimizer.keys) do
      if not is_taken[key] and selects(key, optimizer.params[key]) then
        is_taken[key], group.keys[#group.keys + 1] = true, key
      end
    end
    if #group.keys == 0 then
      check.fail(call, "params selects no parameter, or only those of earlier groups")
    end
    made[k] = group
  end
  return made
end

--- Checks all settings, and returns those of each key. The keys of a group share one table.
---@param optimizer nn.OptimizerBase or a table with the same fields
---@param call string
---@return table<string|number, table>
function groups.settings_by_key(optimizer, call)
  local function settings_of(group, suffix)
    local settings = {}
    for name, option in pairs(optimizer.options) do
      local holder = group[name] == nil and optimizer or group
      settings[name] = check.argument(call, name .. suffix, holder[name], option[1])
    end
    return settings
  end
  local by_key, usual = {}, settings_of(optimizer, "")
  for _, key in ipairs(optimizer.keys) do
    by_key[key] = usual
  end
  for k, group in ipairs(optimizer.param_groups) do
    local settings = settings_of(group, " of group " .. k)
    for _, key in ipairs(group.keys) do
      by_key[key] = settings
    end
  end
  return by_key
end

return groups
