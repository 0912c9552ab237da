--- An optimizer as a file: its state as tensors, and its settings and step count as metadata.
local check = require "lumat.check"
local groups = require "lumat.nn.optimizers.groups"
local lumat = require "lumat"
local placement = require "lumat.placement"
local seeds = require "lumat.dist.seeds"
local tensor_file = require "lumat.nn.checkpoint.tensor_file"
local validate = require "lumat.nn.checkpoint.validate"

local state_file = {}

local KIND = "optimizer"
-- Whisper's encoder has fixed positions, for which the first releases kept a state all the same.
local UNUSED_STATE = "model%.encoder%.embed_positions%.weight%."

---@param value number|boolean|number[]
---@return string
local function encode(value)
  if type(value) == "table" then
    return encode(value[1]) .. "," .. encode(value[2])
  end
  return type(value) == "number" and ("%.17g"):format(value) or tostring(value)
end

---@param text? string
---@return any
local function decode(text)
  local first, second = (text or ""):match("^([^,]*),(.*)$")
  if first then
    return { decode(first), decode(second) }
  elseif text == "true" or text == "false" then
    return text == "true"
  end
  return tonumber(text) or text
end

---@param key string|number
---@param name string
---@return string
local function entry_name(key, name)
  return key .. "." .. name
end

---@param number integer
---@param name string
---@return string
local function group_setting_name(number, name)
  return ("groups.%d.%s"):format(number, name)
end

---@param rank integer
---@return string
local function seed_name(rank)
  return rank == 0 and "seed" or "seed." .. rank
end

--- Adds the optimizer's settings and groups to the metadata.
---@param metadata table<string, string>
---@param optimizer nn.OptimizerBase
local function write_settings(metadata, optimizer)
  for name in pairs(optimizer.options) do
    metadata[name] = encode(optimizer[name])
    for k, group in ipairs(optimizer.param_groups) do
      metadata[group_setting_name(k, name)] = group[name] ~= nil and encode(group[name]) or nil
    end
  end
  metadata.groups = optimizer.param_groups[1] and encode(#optimizer.param_groups)
  for k, group in ipairs(optimizer.param_groups) do
    for _, key in ipairs(group.keys) do
      metadata[entry_name(key, "group")] = encode(k)
    end
  end
end

---@param optimizer nn.OptimizerBase
---@param path string
---@param ... { random_state: boolean? }? the options
function state_file.save(optimizer, path, ...)
  local call = optimizer.name .. ":save"
  local opts = check.options(call, { random_state = { check.BOOLEAN, true } }, ...)
  local settings = groups.settings_by_key(optimizer, call)
  local matrices, metadata = {}, { class = optimizer.name, steps = encode(optimizer.steps) }
  write_settings(metadata, optimizer)
  if opts.random_state then
    for rank, seed in pairs(seeds.known()) do
      metadata[seed_name(rank)] = encode(seed)
    end
    metadata.draws = encode(lumat.random_state().draws)
  end
  metadata.has_schedule = optimizer.rate_factor and encode(true)
  for key, state in pairs(optimizer:prepared_state(settings)) do
    for _, name in ipairs(optimizer.state_names(settings[key])) do
      matrices[entry_name(key, name)] = state[name]
    end
  end
  tensor_file.save(path, KIND, matrices, { metadata = metadata })
end

--- Checks an entry of the metadata, and returns its value. An optional one may be nil.
---@alias nn.ReadEntry fun(name: string, kind: lumat.Kind, is_optional?: boolean): any

---@param optimizer nn.OptimizerBase
---@param read nn.ReadEntry
---@return nn.Group[]
local function read_groups(optimizer, read)
  local function up_to(most)
    return check.kind("a whole number from 1 to " .. most, function(value)
      return check.SIZE.accepts(value) and value <= most
    end)
  end
  local found = {}
  for k = 1, read("groups", up_to(#optimizer.keys), true) or 0 do
    found[k] = { keys = {} }
    for name, option in pairs(optimizer.options) do
      found[k][name] = read(group_setting_name(k, name), option[1], true)
    end
  end
  for _, key in ipairs(optimizer.keys) do
    local number = read(entry_name(key, "group"), up_to(#found), true)
    if number then
      table.insert(found[number].keys, key)
    end
  end
  return found
end

--- The optimizer as the file has it: a table with the settings, the groups and `steps`, which
--- takes all other fields from the optimizer.
---@param optimizer nn.OptimizerBase
---@param read nn.ReadEntry
---@return nn.OptimizerBase
local function read_settings(optimizer, read)
  local saved = { steps = read("steps", check.COUNT) }
  for name, option in pairs(optimizer.options) do
    saved[name] = read(name, option[1])
  end
  saved.param_groups = read_groups(optimizer, read)
  return setmetatable(saved, { __index = optimizer })
end

---@param saved nn.OptimizerBase
---@param call string
---@param path string
---@param file lumat.File
---@return nn.OptimizerState
local function read_state(saved, call, path, file)
  local settings, wanted = groups.settings_by_key(saved, call), {}
  for key, weights in pairs(saved.params) do
    for _, name in ipairs(saved.state_names(settings[key])) do
      wanted[entry_name(key, name)] = { weights:shape() }
    end
  end
  for _, name in ipairs(file:names()) do
    wanted[name] = wanted[name] or name:find(UNUSED_STATE) and file:shape(name)
  end
  validate.require_match(call, path, validate.compare(file, wanted))
  local state = {}
  for key, weights in pairs(saved.params) do
    state[key] = {}
    for _, name in ipairs(saved.state_names(settings[key])) do
      state[key][name] = file:read(entry_name(key, name), placement(weights)):keep()
    end
  end
  return state
end

---@param optimizer nn.OptimizerBase
---@param call string
---@param path string
---@param file lumat.File
local function restore(optimizer, call, path, file)
  local metadata = file:metadata()
  if metadata.class ~= optimizer.name then
    check.fail(call, "%s holds the state of %s", path, metadata.class or "no optimizer")
  elseif metadata.has_schedule and not optimizer.rate_factor then
    local advice = "give it to the constructor again, or nn.schedule() for a constant rate"
    check.fail(call, "%s was saved with a schedule; %s", path, advice)
  end
  local function read(name, kind, is_optional)
    if metadata[name] or not is_optional then
      return check.argument(call, name .. " in " .. path, decode(metadata[name]), kind)
    end
  end
  local saved = read_settings(optimizer, read)
  saved.state = read_state(saved, call, path, file)
  if metadata.draws then
    -- A rank that the file does not know keeps its seed, so that the ranks still differ.
    local seed = decode(metadata[seed_name(seeds.rank)]) or lumat.random_state().seed
    lumat.set_random_state { seed = seed, draws = decode(metadata.draws) }
  end
  -- A file without groups leaves the optimizer's, so that a script may add some to an old run.
  saved.param_groups = saved.param_groups[1] and saved.param_groups or optimizer.param_groups
  for name, value in pairs(saved) do
    optimizer[name] = value
  end
end

--- Replaces the state, the settings and the step count, or fails and changes nothing.
---@param optimizer nn.OptimizerBase
---@param path string
---@return nn.OptimizerBase optimizer
function state_file.load(optimizer, path, ...)
  local call = optimizer.name .. ":load"
  check.no_more(call, ...)
  tensor_file.with_open(call, path, KIND, function(file)
    restore(optimizer, call, path, file)
  end)
  return optimizer
end

return state_file
