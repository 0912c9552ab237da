--- Talks with a language model in the terminal.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local command = require "command"
local lumat = require "lumat"
local models = require "lumat.models"
local typed_lines = require "typed_lines"

local parser = command.parser(
  "chat.lua",
  "Answers each line that you type. /new forgets the conversation, and Ctrl-D ends it."
)
parser:option("--model", "A folder from scripts/fetch-model.", "SmolLM2-135M-Instruct")
parser:option("--weights", "How to hold them.", "q8"):choices { "float", "half", "bfloat16", "q8" }
parser:option("--system", "Instructions for the model, instead of its own.")
command.add_whole(parser, "--max-tokens", "The longest answer.", 256)
parser:option("--temperature", "0 always takes the likeliest token.", "0.3", tonumber)
command.add_whole(parser, "--seed", "Of the sampling.", 0, 0)
local args = parser:parse()

---@class Conversation
---@field model any
---@field cache any lets each turn skip the tokens that earlier ones have read
---@field turns { role: string, content: string }[]

--- Starts the model's answer. The oldest turns are forgotten if the context cannot hold them.
---@param conversation Conversation
---@return fun(): string? pieces
local function start_answer(conversation)
  local model, turns = conversation.model, conversation.turns
  local opts = { max_tokens = args.max_tokens, temperature = args.temperature }
  opts.cache = conversation.cache
  local messages = { unpack(turns) }
  if args.system then
    table.insert(messages, 1, { role = "system", content = args.system })
  end
  local fits, result = pcall(model.chat, model, messages, opts)
  if fits then
    return result
  elseif #turns == 1 or not result:find("context") then
    error(result, 0)
  end
  conversation.turns = { unpack(turns, 3) }
  return start_answer(conversation)
end

---@param conversation Conversation
---@param question string
local function answer(conversation, question)
  table.insert(conversation.turns, { role = "user", content = question })
  local pieces = {}
  for piece in start_answer(conversation) do
    pieces[#pieces + 1] = piece
    io.stdout:write(piece)
    io.stdout:flush()
  end
  print()
  table.insert(conversation.turns, { role = "assistant", content = table.concat(pieces) })
end

local function main()
  local model = models.load(args.model, { device = args.device, weights = args.weights })
  lumat.seed(args.seed)
  local conversation = { model = model, cache = model:cache(), turns = {} }
  for line in typed_lines do
    if line == "/new" then
      conversation.turns = {}
    else
      answer(conversation, line)
    end
  end
end

command.run(main)
