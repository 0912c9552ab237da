--- An optimizer as a file: its state as tensors, and its settings and step count as metadata.
local check = require "lumat.check"
local fit = require "lumat.nn.fit"
local placement = require "lumat.placement"
local tensor_file = require "lumat.nn.tensor_file"

local state_file = {}

local KIND = "optimizer"

local STEPS = check.kind("a whole number from 0", function(value)
  return value == 0 or check.SIZE.accepts(value)
end)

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

---@param optimizer nn.OptimizerBase
---@param path string
function state_file.save(optimizer, path, ...)
  local call = optimizer.name .. ":save"
  check.no_more(call, ...)
  local states = optimizer:prepared_state(call)
  local matrices, metadata = {}, { class = optimizer.name, steps = encode(optimizer.steps) }
  for name in pairs(optimizer.options) do
    metadata[name] = encode(optimizer[name])
  end
  for key, state in pairs(states) do
    for _, name in ipairs(optimizer:state_names()) do
      matrices[entry_name(key, name)] = state[name]
    end
  end
  tensor_file.save(path, KIND, matrices, { metadata = metadata })
end

--- The optimizer's fields as the file has them: the settings, `steps` and `state`.
---@param optimizer nn.OptimizerBase
---@param call string
---@param path string
---@param file lumat.File
---@return table<string, any>
local function read_fields(optimizer, call, path, file)
  local metadata = file:metadata()
  if metadata.class ~= optimizer.name then
    check.fail(call, "%s holds the state of %s", path, metadata.class or "no optimizer")
  end
  local fields = {}
  local function read(name, kind)
    fields[name] = check.argument(call, name .. " in " .. path, decode(metadata[name]), kind)
  end
  read("steps", STEPS)
  for name, option in pairs(optimizer.options) do
    read(name, option[1])
  end

  local names, wanted = optimizer.state_names(fields), {}
  for key, weights in pairs(optimizer.params) do
    for _, name in ipairs(names) do
      wanted[entry_name(key, name)] = { weights:shape() }
    end
  end
  fit.require(call, path, fit.compare(file, wanted))
  fields.state = {}
  for key, weights in pairs(optimizer.params) do
    fields.state[key] = {}
    for _, name in ipairs(names) do
      fields.state[key][name] = file:read(entry_name(key, name), placement(weights)):keep()
    end
  end
  return fields
end

--- Replaces the state, the settings and the step count, or fails and changes nothing.
---@param optimizer nn.OptimizerBase
---@param path string
---@return nn.OptimizerBase optimizer
function state_file.load(optimizer, path, ...)
  local call = optimizer.name .. ":load"
  check.no_more(call, ...)
  tensor_file.with_open(call, path, KIND, function(file)
    for name, value in pairs(read_fields(optimizer, call, path, file)) do
      optimizer[name] = value
    end
  end)
  return optimizer
end

return state_file
