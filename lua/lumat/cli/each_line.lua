--- The commands that answer each line of text with a line of JSON.
local lines = require "lumat.cli.lines"
local lumat = require "lumat"
local options = require "lumat.cli.options"
local terminal = require "lumat.cli.terminal"

local each_line = {}

local TEXTS_AT_ONCE, PICTURES_AT_ONCE = 256, 8

---@param command table argparse's
function each_line.define(command)
  options.add_model(command)
  command:argument("file", "By default standard input."):args("?")
  command:flag("--truncate", "Cut a text that is beyond the model's context.")
end

--- With the digits that give the same float again.
---@param value number
---@return string
function each_line.number(value)
  return math.abs(value) < math.huge and ("%.9g"):format(value)
    or terminal.fail("the model gives %s; are its weights all finite?", value)
end

---@param values number[]
---@return string
function each_line.numbers(values)
  local texts = {}
  for k, value in ipairs(values) do
    texts[k] = each_line.number(value)
  end
  return "[" .. table.concat(texts, ",") .. "]"
end

--- A library's error for a list of one text, in the command's terms.
---@param problem any
---@return string
local function reworded(problem)
  return (terminal.words_of(problem):gsub("^[%w_]+:%l+: ", ""):gsub("^entry 1 ", "it "))
end

--- A line that fails ends the command, after the answers to all before it.
---@param args table
---@param answer fun(model: any, texts: string[], ...: lumat.TextOptions): string[]
function each_line.run(args, answer)
  local model = options.load_capable_model(args)
  local takes_texts = model.kind ~= "image"
  -- A method for pictures takes no further argument, not even nil.
  local rest = takes_texts and { { truncate = args.truncate, prompt = args.prompt } } or {}
  local function attempt(texts)
    local succeeded, result = pcall(lumat.scope, answer, model, texts, unpack(rest))
    if succeeded then
      terminal.write_raw(table.concat(result, "\n") .. "\n")
    end
    return succeeded, result
  end
  local path = args.file ~= "-" and args.file or nil
  for batch, first in lines.batches(path, takes_texts and TEXTS_AT_ONCE or PICTURES_AT_ONCE) do
    for k, text in ipairs(attempt(batch) and {} or batch) do
      local succeeded, problem = attempt { text }
      if not succeeded then
        terminal.fail("line %d: %s", first + k - 1, reworded(problem))
      end
    end
  end
end

return each_line
