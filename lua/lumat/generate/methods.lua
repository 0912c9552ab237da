--- The methods with which a model writes text. They differ only in how they make their sequence.
local Scheduler = require "lumat.generate.scheduler"
local check = require "lumat.check"

local methods = {}

--- From the arguments of a method, such as `chat`, to its sequence.
---@alias lumat.SequenceMaker fun(model: nn.Class, call: string, ...: any): lumat.Sequence

local PROMPTS = check.list("a list of prompts")
local IDS = check.list("a list of ids", check.SIZE.accepts)
local TEXT_OR_IDS = check.kind("a string or a list of ids", function(prompt)
  return type(prompt) == "string" or IDS.accepts(prompt) and #prompt > 0
end)

--- A new list with the ids of what `generate` was given.
---@param model nn.Class
---@param call string
---@param prompt string|integer[]
---@return integer[]
function methods.ids_of(model, call, prompt)
  if type(check.argument(call, "the text", prompt, TEXT_OR_IDS)) == "string" then
    return (model.tokenizer:encode(prompt, { max_length = model:counted_length() }))
  end
  local ids, count = {}, model:vocabulary().count or math.huge
  for k, id in
    ipairs(prompt --[[@as integer[] ]])
  do
    ids[k] = id <= count and id
      or check.fail(call, "id %d is %.14g, but the model's ids end at %d", k, id, count)
  end
  return ids
end

--- The options of the scheduler, checked, and those for each sequence.
---@param call string
---@param opts? table
---@return table, table
local function split_options(call, opts, ...)
  local own, others = check.split_options(call, Scheduler.OPTIONS, opts, ...)
  if others.cache ~= nil then
    check.fail(call, "a cache holds one sequence; a start that prompts share is read once anyway")
  end
  return own, others
end

---@param model nn.Class
---@param call string
---@param makers table<string, lumat.SequenceMaker>
---@param prompts (string|integer[]|lumat.Message[])[]
---@return string[] texts, string[] reasons, lumat.Usage[] usages
local function generate_all(model, call, makers, prompts, ...)
  local own, others = split_options(call, ...)
  local scheduler, sequences = Scheduler.new(model, own), {}
  for k, prompt in ipairs(check.argument(call, "prompts", prompts, PROMPTS)) do
    local is_chat = type(prompt) == "table" and type(prompt[1]) == "table"
    local make = is_chat and makers.chat or makers.generate
    sequences[k] = scheduler:add(make(model, ("%s: prompt %d"):format(call, k), prompt, others))
  end
  while not scheduler:is_idle() do
    for _, sequence in ipairs(scheduler:step()) do
      if sequence.reason == "error" then
        scheduler:close()
        check.relay(false, sequence.error)
      end
    end
  end
  scheduler:close()
  local texts, reasons, usages = {}, {}, {}
  for k, sequence in ipairs(sequences) do
    texts[k], reasons[k], usages[k] = sequence:read(), sequence.reason, sequence:usage()
  end
  return texts, reasons, usages
end

--- Gives the class a method for each maker, and `sequence` and `generate_all`.
---@param class nn.Class
---@param makers table<string, lumat.SequenceMaker> with `generate` among them
function methods.define(class, makers)
  for name, make in pairs(makers) do
    class:define_for_text(name, function(...)
      local sequence = make(...)
      return function()
        return sequence:next_piece()
      end
    end)
  end
  class:define_for_text("sequence", function(model, call, method, ...)
    local make = makers[method]
      or check.fail(call, "%s is no method that writes text", check.describe(method))
    return make(model, model.class_name .. ":" .. method, ...)
  end)
  class:define_for_text("generate_all", function(model, call, ...)
    return generate_all(model, call, makers, ...)
  end)
end

return methods
