--- A model's chat template: from a conversation to the ids of its prompt.
local check = require "lumat.check"
local encoding = require "lumat.chat.encoding"
local inputs = require "lumat.chat.inputs"
local jinja = require "lumat.jinja"

---@class lumat.ChatTemplate
---@field sources table<string, string>
---@field private owner string
---@field private named_tokens table<string, string>
---@field private parsed table<string, fun(): lumat.JinjaNode[]> by the template's name
local ChatTemplate = {}
ChatTemplate.__index = ChatTemplate

--- Nothing is parsed yet, so a model whose template is faulty can still generate.
---@param owner string the folder or file, for errors
---@param sources table<string, string> Jinja, under the names "default" and "tool_use"
---@param named_tokens table<string, string> such as bos_token, which a template has as variables
---@return lumat.ChatTemplate
function ChatTemplate.new(owner, sources, named_tokens)
  local parsed = {}
  for name, source in pairs(sources) do
    local template
    parsed[name] = function()
      template = template or jinja.parse(source)
      return template
    end
  end
  return setmetatable(
    { owner = owner, sources = sources, named_tokens = named_tokens, parsed = parsed },
    ChatTemplate
  )
end

---@param messages lumat.Message[]
---@param opts lumat.ChatOptions
---@return lumat.JinjaText
function ChatTemplate:render(messages, opts)
  local parse = opts.tools and self.parsed.tool_use or self.parsed.default or self.parsed.tool_use
  return jinja.render(parse(), function()
    return inputs.variables(messages, opts, self.named_tokens)
  end)
end

local QUESTION, ANSWER = "First question", "First answer"
local TWO_TURNS =
  { { role = "user", content = QUESTION }, { role = "assistant", content = ANSWER } }
local THREE_TURNS = { TWO_TURNS[1], TWO_TURNS[2], { role = "user", content = "Next" } }

--- The added tokens that the template writes after that content of a sample conversation.
---@param self lumat.ChatTemplate
---@param tokenizer lumat.Tokenizer
---@param messages lumat.Message[]
---@param content string
---@param variables? table
---@return integer[]
local function tokens_after(self, tokenizer, messages, content, variables)
  local chosen = {}
  for name, value in pairs(variables or {}) do
    chosen[name] = value
  end
  chosen.add_generation_prompt = false
  local is_rendered, sample = pcall(self.render, self, messages, { variables = chosen })
  local rest, ids = is_rendered and sample.bytes:match(content .. "(.*)") or "", {}
  for _, id in ipairs(tokenizer:encode(rest, { special = true, marks = false })) do
    ids[#ids + 1] = tokenizer.native:is_added(id) and tokenizer:token(id):find("%S") and id or nil
  end
  return ids
end

--- The ids of the conversation up to the start of the answer, and the id that ends a turn.
---@param call string
---@param tokenizer lumat.Tokenizer
---@param messages lumat.Message[]
---@param opts lumat.ChatOptions
---@param max_length? integer more ids than these are of no use
---@return integer[] ids, integer? end_of_turn
function ChatTemplate:encode(call, tokenizer, messages, opts, max_length)
  if not (self.parsed.default or opts.tools and self.parsed.tool_use) then
    check.fail(call, "%s has no chat template; use generate", self.owner)
  end
  inputs.check_messages(call, messages)
  local is_rendered, prompt = pcall(self.render, self, messages, opts)
  if not is_rendered then
    check.fail(call, "the chat template of %s: %s", self.owner, prompt)
  end
  -- Some tokenizers, such as DeepSeek's, do not call the tokens between turns special.
  local turn_marks = tokens_after(self, tokenizer, THREE_TURNS, ANSWER, opts.variables)
  turn_marks[#turn_marks + 1] =
    tokens_after(self, tokenizer, TWO_TURNS, QUESTION, opts.variables)[1]
  return encoding.ids(call, tokenizer, prompt, turn_marks, max_length),
    tokens_after(self, tokenizer, TWO_TURNS, ANSWER, opts.variables)[1]
end

return ChatTemplate
