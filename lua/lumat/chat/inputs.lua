--- What a chat template is given: the caller's messages and options, as its variables.
local check = require "lumat.check"
local data = require "lumat.jinja.data"
local limits = require "lumat.jinja.limits"
local text = require "lumat.jinja.text"
local values = require "lumat.jinja.values"

local inputs = {}

---@param value any
---@return boolean
local function is_list(value)
  return type(value) == "table" and #check.sorted_keys(value) == #value
end

local MESSAGES = check.kind('a list such as { { role = "user", content = "Hi" } }', function(value)
  return is_list(value) and #value > 0
end)
local ROLE = check.kind('a word such as "user"', function(role)
  return type(role) == "string" and role:find("^[%w_]+$") ~= nil
end)
local CONTENT = check.kind("a string or a list of parts", function(content)
  return type(content) == "string" or is_list(content)
end)
local TOOLS = check.kind("a list of tools, or its JSON text", function(tools)
  return type(tools) == "string" or is_list(tools)
end)
local VARIABLES = check.kind("a table of names other than messages and tools", function(variables)
  return type(variables) == "table"
    and type(check.sorted_keys(variables)[1] or "") == "string"
    and variables.messages == nil
    and variables.tools == nil
end)

---@type lumat.OptionList
inputs.OPTIONS = { tools = { TOOLS }, variables = { VARIABLES } }

---@param call string
---@param messages lumat.Message[]
function inputs.check_messages(call, messages)
  for k, message in ipairs(check.argument(call, "messages", messages, MESSAGES)) do
    check.argument(call, "message " .. k, message, check.TABLE)
    check.argument(call, "the role of message " .. k, message.role, ROLE)
    if message.content ~= nil or not message.tool_calls then
      check.argument(call, "the content of message " .. k, message.content, CONTENT)
    end
  end
end

-- Phi's template makes a special token of '<|' + role + '|>'. Only these roles can become one.
local USUAL_ROLES = { system = true, developer = true, user = true, assistant = true, tool = true }

---@param message lumat.Message
---@param name string
---@return lumat.JinjaValue
local function message_value(message, name)
  local fields = { role = message.role, content = message.content }
  for key, value in pairs(message) do
    fields[key] = value
  end
  -- As in transformers, the reasoning is there under each name that templates read.
  fields.reasoning_content = fields.reasoning_content or fields.thinking or fields.reasoning
  fields.thinking = fields.thinking or fields.reasoning_content
  local dict = data.from_lua(fields, name)
  dict.by_key.role = USUAL_ROLES[message.role] and text.own(message.role) or dict.by_key.role
  return dict
end

---@param tools string|(string|table)[]
---@return lumat.JinjaValue
local function tools_value(tools)
  local list = type(tools) == "string" and data.from_json(tools, "tools")
  if not list then
    local items = {}
    for k, tool in
      ipairs(tools --[[@as table]])
    do
      local read = type(tool) == "string" and data.from_json or data.from_lua
      items[k] = read(tool, ("tools[%d]"):format(k))
    end
    list = values.list(items)
  end
  for _, tool in ipairs(values.kind(list) == "list" and list.items or { false }) do
    if values.kind(tool) ~= "dict" then
      limits.fail("tools must be a list of objects")
    end
  end
  return list
end

---@param messages lumat.Message[]
---@param opts lumat.ChatOptions
---@param named_tokens table<string, string>
---@return table<string, lumat.JinjaValue>
function inputs.variables(messages, opts, named_tokens)
  local variables, items = { add_generation_prompt = true, documents = values.NONE }, {}
  for name, token in pairs(named_tokens) do
    variables[name] = text.own(token)
  end
  for name, value in pairs(opts.variables or {}) do
    variables[name] = data.from_lua(value, "variables." .. tostring(name))
  end
  for k, message in ipairs(messages) do
    items[k] = message_value(message, ("messages[%d]"):format(k))
  end
  variables.messages = values.list(items)
  variables.tools = opts.tools and tools_value(opts.tools) or values.NONE
  return variables
end

return inputs
