--- The runner for jobs that are one whole call each, in the order of their coming.
local check = require "lumat.check"
local interruption = require "lumat.serve.thread.interruption"
local messages = require "lumat.serve.messages"

---@class lumat.CallRunner: lumat.Runner
---@field package model nn.Class
---@field package waiting { job: lumat.TakenJob, run: fun(): string }[]
local Calls = {}
Calls.__index = Calls

local TEXTS = check.list("a text or a list of texts", function(entry)
  return type(entry) == "string" or type(entry) == "table"
end)

--- The worker's own methods, which are so quick that they need not wait in line.
---@type table<string, fun(model: nn.Class, ...: any): any>
local QUICK = {}

---@return lumat.Description
function QUICK.describe(model, ...)
  check.no_more("worker:describe", ...)
  return {
    kind = model.kind,
    model_type = model.model_type,
    context = model.context,
    labels = model.labels,
  }
end

---@return integer
function QUICK.count_tokens(model, texts, ...)
  local call, count = "worker:count_tokens", 0
  check.no_more(call, ...)
  if not model.tokenizer then
    check.fail(call, "the model has no tokenizer")
  end
  texts = type(texts) == "string" and { texts } or check.argument(call, "texts", texts, TEXTS)
  for _, entry in ipairs(texts) do
    count = count + #model.tokenizer:encode(entry)
  end
  return count
end

--- As the model's, but the job's reader gets the text as it comes.
---@param model nn.Class
---@param job lumat.TakenJob
---@return string, string?, lumat.Segment[]?
local function transcribe(model, job, ...)
  local pieces, segments, language = {}, {}, nil
  for piece, code, segment in model:stream(...) do
    pieces[#pieces + 1], segments[#segments + 1], language = piece, segment, code
    job:send(piece)
  end
  local opts = select(-1, ...)
  if type(opts) == "table" and opts.timestamps then
    return table.concat(pieces), language, segments
  end
  return table.concat(pieces), language
end

---@param model nn.Class
---@return lumat.CallRunner
function Calls.new(model)
  return setmetatable({ model = model, waiting = {} }, Calls)
end

function Calls.takes()
  return true
end

function Calls:add(job, method, ...)
  local model, call, arguments = self.model, "worker:" .. method, { count = select("#", ...), ... }
  if QUICK[method] then
    return job:finish(messages.pack(call, QUICK[method](model, ...)))
  elseif not model[method] then
    check.fail(call, "a model of the kind %q has no such method", model.kind)
  end
  local function run()
    if method == "transcribe" then
      return messages.pack(call, transcribe(model, job, unpack(arguments, 1, arguments.count)))
    end
    return messages.pack(call, model[method](model, unpack(arguments, 1, arguments.count)))
  end
  table.insert(self.waiting, { job = job, run = run })
end

function Calls:is_idle()
  return #self.waiting == 0
end

function Calls:step()
  local first = table.remove(self.waiting, 1)
  local succeeded, result = interruption.pcall_for(first.job, first.run)
  if succeeded then
    first.job:finish(result)
  else
    first.job:fail((tostring(result):gsub(":stream: ", ":transcribe: ", 1)))
  end
end

return Calls
