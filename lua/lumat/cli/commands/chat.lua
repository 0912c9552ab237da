local check = require "lumat.check"
local lines = require "lumat.cli.lines"
local lumat = require "lumat"
local options = require "lumat.cli.options"
local terminal = require "lumat.cli.terminal"

-- Of the context: old turns are forgotten until an answer has this much room, or --max-tokens.
local ROOM_FOR_ANSWER = 1 / 4

---@type lumat.Command
local chat = {
  summary = "Talks with a language model.",
  details = "It answers each line you type. /new forgets the conversation, and Ctrl-D ends it.",
}

function chat.define(command)
  options.add_model(command)
  command:option("--system", "Instructions for the model, instead of its own.")
  options.add_number(command, "--max-tokens", "The longest answer.", check.SIZE)
  local description = "0 always takes the likeliest token; by default the model's own."
  options.add_number(command, "--temperature", description, check.NOT_NEGATIVE)
  options.add_number(command, "--seed", "Repeats the answers of an earlier run.", check.COUNT)
end

--- The messages for the next answer, without as many of the oldest turns as leave it no room.
---@param model any
---@param args table
---@param turns lumat.Message[]
---@param question string
---@return lumat.Message[]
local function messages_for(model, args, turns, question)
  local room, messages =
    math.min(args.max_tokens or math.huge, model.context * ROOM_FOR_ANSWER), nil
  for first = 1, #turns + 1, 2 do
    messages = { args.system and { role = "system", content = args.system } }
    table.move(turns, first, #turns, #messages + 1, messages)
    messages[#messages + 1] = { role = "user", content = question }
    if first > #turns or #model:chat_ids(messages) + room <= model.context then
      break
    end
  end
  return messages
end

--- Prints the answer as it comes, and adds it to the messages.
---@param model any
---@param messages lumat.Message[]
---@param opts lumat.GenerateOptions
local function answer(model, messages, opts)
  local pieces = {}
  for piece in model:chat(messages, opts) do
    pieces[#pieces + 1] = piece
    terminal.write(piece)
  end
  terminal.write("\n")
  messages[#messages + 1] = { role = "assistant", content = table.concat(pieces) }
end

function chat.run(args)
  local model, turns, has_answered_all = options.load_capable_model(args), {}, true
  -- With the cache, each turn skips the tokens that earlier ones have read.
  local opts =
    { max_tokens = args.max_tokens, temperature = args.temperature, cache = model:cache() }
  if args.seed then
    lumat.seed(args.seed)
  end
  for line in lines.typed() do
    if line == "/new" then
      turns = {}
    else
      local messages = messages_for(model, args, turns, line)
      local is_answered, problem = pcall(answer, model, messages, opts)
      if is_answered then
        turns = table.move(messages, args.system and 2 or 1, #messages, 1, {})
      elseif lumat.cause(problem) == "full_context" then
        terminal.report(("that line is too long for a context of %d tokens"):format(model.context))
        has_answered_all = false
      else
        error(problem, 0)
      end
    end
  end
  return has_answered_all
end

return chat
