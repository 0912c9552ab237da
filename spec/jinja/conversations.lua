-- Conversations and tools for the templates in templates/, whose styles are those of their names.
local suite = require "spec.support.suite"

local conversations = { templates = {} }

for _, name in ipairs { "llama3", "qwen3", "mistral", "gemma", "phi" } do
  conversations.templates[name] = suite.read_file("spec/jinja/templates/" .. name .. ".jinja")
end

-- The files of a tiny model with that template, and with all styles' tokens. Phi's take the white
-- space after them.
function conversations.files(template)
  local added, id = {}, 260
  local function add(tokens, flags)
    for content in tokens:gmatch("%S+") do
      local token = { content = content, normalized = false }
      token.special, token.rstrip = flags:find("special") ~= nil, flags:find("rstrip") ~= nil
      added[tostring(id)], id = token, id + 1
    end
  end
  add("<s> </s> <|start_header_id|> <|end_header_id|> <|eot_id|> <|eom_id|>", "special")
  add("[INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_CALLS] [TOOL_RESULTS]", "special")
  add("<|system|> <|user|> <|assistant|> <|tool|>", "special rstrip")
  add("<start_of_turn> <end_of_turn> <think> </think> <tool_call> </tool_call>", "")
  local config = { chat_template = template, added_tokens_decoder = added }
  config.bos_token, config.eos_token = "<s>", "</s>"
  return { ["tokenizer_config.json"] = config }
end

conversations.TOOLS = [[
[{"type": "function", "function": {
   "name": "weather", "description": "La météo <now> & \"later\".\nIt's free.",
   "parameters": {"type": "object", "required": ["town"], "properties": {
     "town": {"type": "string", "enum": ["Zürich", "東京"]},
     "days": {"type": ["number", "null"], "default": 1.0, "maximum": 9223372036854775807},
     "brief": {"type": "boolean", "default": false, "const": null}}}}},
 {"type": "function", "function": {"name": "now", "parameters": {"properties": {}}}}]
]]

local function said(role, content)
  return { role = role, content = content }
end

local function calling(...)
  local calls = {}
  for k, town in ipairs { ... } do
    local call = { name = "weather", arguments = { days = 2.5, town = town } }
    calls[k] = { id = "call-000" .. k, type = "function", ["function"] = call }
  end
  return { role = "assistant", tool_calls = calls }
end

conversations.all = {
  { said("user", "Hi") },
  {
    said("system", " Be brief.\u{3000}"),
    said("user", "\tWhat is 'π'?\n"),
    said("assistant", "<think>\nA ratio.\n</think>\n\nAbout 3."),
    said("user", "更准确 😀"),
  },
  { said("user", "Think."), { role = "assistant", content = "No.", thinking = "Why?" } },
  { said("user", "One"), said("user", "Two") },
  { said("user", "Rain?"), calling("Zürich"), said("tool", '{"mm": 2}') },
  { said("user", "Where?"), calling("Bern", "東京"), said("tool", "dry"), said("tool", "wet") },
  { said("user", { { type = "text", text = " Look " }, { type = "image" } }) },
}

return conversations
