--- The runner for embed and classify. A step is one call of the model, on the texts of all waiting
--- jobs that have the same options. A job with many texts takes several steps, and after each it
--- goes to the end of the line.
local check = require "lumat.check"
local lumat = require "lumat"
local messages = require "lumat.serve.messages"

-- About 1,000 tokens, beyond which the model is no faster.
local BYTES_AT_ONCE = 4096
local BYTES_PER_TEXT, BYTES_PER_PICTURE = 8, 512 -- beyond its own
local JOBS_AT_ONCE = 64

---@class lumat.EmbeddingTask
---@field job lumat.TakenJob
---@field method string
---@field entries any[]
---@field opts table
---@field done integer of the entries
---@field rows lumat.Matrix[] for those, from each step

--- The entries of a task that one step computes.
---@alias lumat.TaskPart { task: lumat.EmbeddingTask, count: integer }

---@class lumat.EmbeddingRunner: lumat.Runner
---@field package model nn.Class
---@field package max_batch integer
---@field package waiting lumat.EmbeddingTask[]
local Embeddings = {}
Embeddings.__index = Embeddings

local LIST = check.list("a list")

---@param model nn.Class
---@param max_batch? integer
---@return lumat.EmbeddingRunner
function Embeddings.new(model, max_batch)
  local self = { model = model, max_batch = max_batch or JOBS_AT_ONCE, waiting = {} }
  return setmetatable(self, Embeddings)
end

--- Any other arguments get the model's own answer, from a call by themselves.
function Embeddings:takes(method, texts, opts, ...)
  return (method == "embed" or method == "classify")
    and self.model[method] ~= nil
    and (type(texts) == "string" or LIST.accepts(texts) and #texts > 0)
    and (opts == nil or type(opts) == "table")
    and select("#", ...) == 0
end

function Embeddings:add(job, method, texts, opts)
  local entries = type(texts) == "string" and { texts } or texts
  table.insert(
    self.waiting,
    { job = job, method = method, entries = entries, opts = opts or {}, done = 0, rows = {} }
  )
end

function Embeddings:is_idle()
  return #self.waiting == 0
end

--- The work for an entry, as the length of a text.
---@param model nn.Class
---@param entry any a text, a pair, a picture, or what the model will refuse
---@return integer
local function bytes_of(model, entry)
  local bytes = model.kind == "image" and BYTES_PER_PICTURE or BYTES_PER_TEXT
  for _, text in ipairs(type(entry) == "table" and entry or { entry }) do
    bytes = bytes + (type(text) == "string" and #text or 0)
  end
  return bytes
end

---@param a lumat.EmbeddingTask
---@param b lumat.EmbeddingTask
---@return boolean
local function are_alike(a, b)
  for _, opts in ipairs { a.opts, b.opts } do
    for key in pairs(opts) do
      if a.opts[key] ~= b.opts[key] then
        return false
      end
    end
  end
  return a.method == b.method
end

--- Takes the first task out of the line, and as many like it as fit.
---@param self lumat.EmbeddingRunner
---@return lumat.TaskPart[]
local function take_batch(self)
  local parts, others, bytes = {}, {}, 0
  for _, task in ipairs(self.waiting) do
    local has_room = bytes < BYTES_AT_ONCE and #parts < self.max_batch
    local fits = has_room and (not parts[1] or are_alike(parts[1].task, task))
    if task.job:is_wanted() and fits then
      local count = 0
      while bytes < BYTES_AT_ONCE and task.done + count < #task.entries do
        count = count + 1
        bytes = bytes + bytes_of(self.model, task.entries[task.done + count])
      end
      parts[#parts + 1] = { task = task, count = count }
    elseif task.job:is_wanted() then
      others[#others + 1] = task
    end
  end
  self.waiting = others
  return parts
end

---@param model nn.Class
---@param parts lumat.TaskPart[]
---@return lumat.Matrix
local function rows_for(model, parts)
  local entries = {}
  for _, part in ipairs(parts) do
    for k = 1, part.count do
      entries[#entries + 1] = part.task.entries[part.task.done + k]
    end
  end
  local method, opts = model[parts[1].task.method], parts[1].task.opts
  return next(opts) and method(model, entries, opts) or method(model, entries) -- pictures take none
end

---@param self lumat.EmbeddingRunner
---@param part lumat.TaskPart
---@param rows lumat.Matrix
local function deliver(self, part, rows)
  local task = part.task
  task.done, task.rows[#task.rows + 1] = task.done + part.count, rows
  if task.done < #task.entries then
    task.rows[#task.rows] = rows:clone():keep()
    table.insert(self.waiting, task)
  else
    task.job:finish(messages.pack("worker:" .. task.method, lumat.concat_rows(task.rows)))
  end
end

--- The model has counted from the first entry of this step.
---@param task lumat.EmbeddingTask
---@param problem any
local function fail(task, problem)
  task.job:fail((tostring(problem):gsub("(: entry )(%d+)", function(words, number)
    return words .. task.done + number
  end, 1)))
end

--- A batch that fails is halved until the fault is one job's. That is cheap, since the model checks
--- the texts before it computes.
---@param self lumat.EmbeddingRunner
---@param parts lumat.TaskPart[]
local function compute(self, parts)
  local succeeded, result = pcall(rows_for, self.model, parts)
  if succeeded then
    local last = 0
    for _, part in ipairs(parts) do
      last = last + part.count
      local is_delivered, problem =
        pcall(deliver, self, part, result:rows(last - part.count + 1, last))
      if not is_delivered then
        fail(part.task, problem)
      end
    end
  elseif #parts == 1 then
    fail(parts[1].task, result)
  else
    local half = math.floor(#parts / 2)
    compute(self, { unpack(parts, 1, half) })
    compute(self, { unpack(parts, half + 1) })
  end
end

function Embeddings:step()
  local parts = take_batch(self)
  if parts[1] then
    lumat.scope(compute, self, parts)
  end
end

return Embeddings
