--- Talks with a language model in the terminal.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local command = require "command"
local lumat = require "lumat"
local models = require "lumat.models"
local printable = require "printable"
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

---@param problem string
---@return boolean
local function is_about_length(problem)
  return (problem:find("the model's context is") or problem:find(" %d+ MB")) ~= nil
end

--- Starts the model's answer, without as many of the oldest turns as the context cannot hold.
---@param conversation Conversation
---@param question string
---@return (fun(): string?)? pieces nil if the question alone is too long
local function start_answer(conversation, question)
  local model, turns = conversation.model, conversation.turns
  local opts = { max_tokens = args.max_tokens, temperature = args.temperature }
  opts.cache = conversation.cache
  for first = 1, #turns + 1, 2 do
    local kept = table.move(turns, first, #turns, 1, {})
    kept[#kept + 1] = { role = "user", content = question }
    local messages = { args.system and { role = "system", content = args.system } }
    local fits, result =
      pcall(model.chat, model, table.move(kept, 1, #kept, #messages + 1, messages), opts)
    if fits then
      conversation.turns = kept
      return result
    elseif not is_about_length(tostring(result)) then
      error(result, 0)
    end
  end
end

---@param conversation Conversation
---@param question string
local function answer(conversation, question)
  local pieces, next_piece = {}, start_answer(conversation, question)
  if not next_piece then
    local format = "that line is too long for the model's context of %d tokens\n"
    io.stderr:write(format:format(conversation.model.context))
    return
  end
  for piece in next_piece do
    pieces[#pieces + 1] = piece
    io.stdout:write(printable(piece))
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
