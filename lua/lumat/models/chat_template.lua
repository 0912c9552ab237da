--- Conversations in ChatML. A folder's template is a Jinja program, which lumat does not run: it
--- recognizes the usual spellings of ChatML, and refuses every other template.
local check = require "lumat.check"

local chat_template = {}

---@class lumat.ChatTemplate
---@field refusal? string why the model cannot chat
---@field default_system? string the first message, unless the conversation has a system message
---@field start_token? string what comes before all messages

local TURN_START, TURN_END = "<|im_start|>", "<|im_end|>"

--- ChatML as `normalized` spells it, without a default system message.
local CHATML = "{%for message in messages%}"
  .. "{{'<|im_start|>'+message.role+'\n'+message.content+'<|im_end|>\n'}}{%endfor%}"
  .. "{%if add_generation_prompt%}{{'<|im_start|>assistant\n'}}{%endif%}"
local DEFAULT_SYSTEM = "{%if loop.first and messages[0].role!='system'%}{{SYSTEM}}{%endif%}"
local PROMPT_DEFAULT =
  "{%if not add_generation_prompt is defined%}{%set add_generation_prompt=false%}{%endif%}"

--- A text that only this kind of template has, and the kind's name.
local OTHER_TEMPLATES = {
  { "<|start_header_id|>", "Llama 3's" },
  { "[INST]", "Llama 2's or Mistral's" },
  { "<start_of_turn>", "Gemma's" },
  { "<|user|>", "Zephyr's or Phi's" },
  { "### Instruction", "Alpaca's" },
  { TURN_START, "ChatML with further rules" },
}

--- The template without what makes no difference to Jinja, and its default system message.
---@param source string
---@return string, string?
local function normalized(source)
  local text, default_system = source:gsub("\r\n?", "\n"):gsub("%f[%s]%s+$", ""), nil
  text = text:gsub("%f[%s]%s+({[{%%]%-)", "%1"):gsub("(%-[}%%]})%s+", "%1")
  text = text:gsub("\n[ \t]+{%%", "\n{%%"):gsub("%%}\n", "%%}"):gsub("\\n", "\n")
  text = text:gsub("(['\"])<|im_start|>system\n(.-)<|im_end|>\n%1", function(quote, message)
    if not message:gsub("\\['\"]", ""):find("[\\" .. quote .. "]") then
      default_system = message:gsub("\\(.)", "%1")
      return "SYSTEM"
    end
  end, 1)
  text = text:gsub('"', "'"):gsub("%['(%a+)'%]", ".%1")
  text = text:gsub("({[{%%])%-? *", "%1"):gsub("%f[ ] +", " "):gsub(" ?%-?([}%%]})", "%1")
  return (text:gsub(" ?([+!=]) ?", "%1"):gsub("'%+'", "")), default_system
end

--- The text without the first occurrence of the part.
---@param text string
---@param part string
---@return string
local function without(text, part)
  local first, last = text:find(part, 1, true)
  return first and text:sub(1, first - 1) .. text:sub(last + 1) or text
end

local TEMPLATE = check.kind("a text or a list of named ones", function(value)
  return type(value) == "string" or type(value) == "table"
end)

--- The template of tokenizer_config.json.
---@param folder lumat.ModelFolder
---@return string?
local function configured_template(folder)
  local rules = { chat_template = { TEMPLATE, optional = true } }
  local value = folder:settings("tokenizer_config.json", rules, { optional = true }).chat_template
  for _, entry in ipairs(type(value) == "table" and value or {}) do
    value = type(entry) == "table" and entry.name == "default" and entry.template or value
  end
  return type(value) == "string" and value or nil
end

---@param folder lumat.ModelFolder
---@return lumat.ChatTemplate
function chat_template.read(folder)
  local source = folder:has("chat_template.jinja")
      and folder:text("chat_template.jinja"):gsub("^\xEF\xBB\xBF", "")
    or configured_template(folder)
  if not source then
    return { refusal = "has no chat template; use generate" }
  end
  local text, default_system = normalized(source)
  local rest, starts = text:gsub("^{{bos_token}}", "")
  if without(without(rest, PROMPT_DEFAULT), DEFAULT_SYSTEM) == CHATML then
    local start_token = starts > 0 and folder.tokenizer and folder.tokenizer.bos_token or nil
    if starts > 0 and not start_token then
      return { refusal = "has a chat template with a bos_token that tokenizer_config.json lacks" }
    end
    return { default_system = default_system, start_token = start_token }
  end
  local name = "of an unknown kind"
  for k = #OTHER_TEMPLATES, 1, -1 do
    name = source:find(OTHER_TEMPLATES[k][1], 1, true) and OTHER_TEMPLATES[k][2] or name
  end
  return {
    refusal = ("has a chat template that is %s, and only ChatML is implemented"):format(name),
  }
end

local MESSAGES = check.kind(
  'a list such as { { role = "user", content = "Hi" } }',
  function(messages)
    return type(messages) == "table" and #messages > 0 and #check.sorted_keys(messages) == #messages
  end
)
local ROLE = check.kind('a word such as "user"', function(role)
  return type(role) == "string" and role:find("^[%w_]+$") ~= nil
end)

--- The ids of a conversation up to the start of the answer, and the id that ends the answer.
---@param model nn.Class
---@param call string
---@param messages lumat.Message[]
---@return integer[] ids, integer end_of_turn
function chat_template.encode(model, call, messages)
  local template, tokenizer = model.chat_template, model.tokenizer
  if template.refusal then
    check.fail(call, "%s %s", model.folder, template.refusal)
  end
  -- Were a mark not special, a user's text could spell it.
  local function mark(token)
    local id = tokenizer:id(token)
    if not (id and tokenizer:is_special(id)) then
      check.fail(call, "the tokenizer of %s has no special token %s", model.folder, token)
    end
    return id
  end
  local parts = { template.start_token and mark(template.start_token) }
  local function add(...)
    table.move({ ... }, 1, select("#", ...), #parts + 1, parts)
  end
  for k, message in ipairs(check.argument(call, "messages", messages, MESSAGES)) do
    check.argument(call, "message " .. k, message, check.TABLE)
    local role = check.argument(call, "the role of message " .. k, message.role, ROLE)
    local content =
      check.argument(call, "the content of message " .. k, message.content, check.STRING)
    if k == 1 and role ~= "system" and template.default_system then
      add(mark(TURN_START), "system\n", template.default_system, mark(TURN_END), "\n")
    end
    add(mark(TURN_START), role, "\n", content, mark(TURN_END), "\n")
  end
  add(mark(TURN_START), "assistant\n")
  return tokenizer:encode_parts(parts, { max_length = model:counted_length() }), mark(TURN_END)
end

return chat_template
