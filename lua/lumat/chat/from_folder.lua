--- Finds a folder's chat templates in the places where transformers keeps them.
local ChatTemplate = require "lumat.chat.template"
local check = require "lumat.check"
local settings = require "lumat.models.loading.settings"

local NAMED = check.kind('an object with a "name" and a "template"', function(entry)
  return type(entry) == "table"
    and type(entry.name) == "string"
    and type(entry.template) == "string"
end)
local TEMPLATES = check.kind("a text or a list of named ones", function(value)
  return type(value) == "string"
    or type(value) == "table" and settings.one_or_more(NAMED).accepts(value)
end)

---@param folder lumat.ModelFolder
---@return table<string, string>?
local function in_jinja_files(folder)
  local sources = {}
  for _, file in ipairs {
    "chat_template.jinja",
    "additional_chat_templates/default.jinja",
    "additional_chat_templates/tool_use.jinja",
  } do
    if folder:has(file) then
      sources[file:match("/(.*)%.") or "default"] = folder:text(file):gsub("^\xEF\xBB\xBF", "")
    end
  end
  return next(sources) and sources
end

---@param folder lumat.ModelFolder
---@param file string
---@return table<string, string>?
local function in_json_file(folder, file)
  local rules = { chat_template = { TEMPLATES, optional = true } }
  local value = folder:settings(file, rules, { optional = true }).chat_template
  local sources = { default = type(value) == "string" and value or nil }
  for _, entry in ipairs(type(value) == "table" and value or {}) do
    sources[entry.name] = entry.template
  end
  return next(sources) and sources
end

---@param folder lumat.ModelFolder
---@return lumat.ChatTemplate
return function(folder)
  local sources = in_jinja_files(folder)
    or in_json_file(folder, "tokenizer_config.json")
    or in_json_file(folder, "chat_template.json")
  local named_tokens = folder.tokenizer and folder.tokenizer.named_tokens
  return ChatTemplate.new(folder.root, sources or {}, named_tokens or {})
end
