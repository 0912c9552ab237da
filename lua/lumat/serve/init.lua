--- A worker: a model on a thread with its own Lua state, as the host sees it. thread/ is that
--- state's side.
local buffer = require "string.buffer"
local check = require "lumat.check"
local hosts = require "lumat.serve.hosts"
local jobs = require "lumat.serve.job"
local lumat = require "lumat"
local messages = require "lumat.serve.messages"
local native = require "lumat.serve.native"
local setup_of = require "lumat.serve.setup"

---@type lumat.OptionList
local OPTIONS = {
  threads = { check.SIZE },
  max_batch = { check.SIZE },
  max_positions = { check.SIZE },
  max_queue = { check.SIZE, 256 },
}

local WITH_RESULTS =
  { "classify", "count_tokens", "describe", "detect_language", "embed", "tag", "transcribe" }
local WITH_PIECES = { "chat", "generate" }
local METHOD = check.one_of { WITH_PIECES[1], WITH_PIECES[2], unpack(WITH_RESULTS) }

-- It ends in a tail call, so that no error names it as its place.
local THREAD_SCRIPT = [[
  local queue, bytes = ...
  local setup = require("string.buffer").decode(bytes)
  package.path, package.cpath = setup.path, setup.cpath
  return require("lumat.serve.thread")(queue, setup)
]]

---@class lumat.Worker
---@field unattended table<lumat.Job, true> jobs of iterators, which the script may have dropped
---@field package setup? lumat.WorkerSetup until it is closed
---@field package max_queue integer
---@field package thread? lumat.NativeThread
local Worker = {}
Worker.__index = Worker

local KIND = check.kind("a worker", function(value)
  return getmetatable(value) == Worker
end)

--- The thread, which a forked child has to start anew.
---@param self lumat.Worker
---@param call string
---@return lumat.NativeThread
local function thread_of(self, call)
  if not self.setup then
    check.fail(call, "the worker has been closed")
  elseif not self.thread or self.thread:is_left_in_parent() then
    lumat.memory("cpu") -- opens that device here, where no fork can overlap it
    local is_started, thread =
      pcall(native.start, THREAD_SCRIPT, buffer.encode(self.setup), self.max_queue)
    self.thread = is_started and thread or check.fail(call, "%s", thread)
  end
  return self.thread
end

--- A loop that has left its iterator with `break` must not hold up the next job until the host
--- happens to collect.
---@param self lumat.Worker
local function cancel_dropped_iterators(self)
  local may_be_dropped = false
  for job in pairs(self.unattended) do
    may_be_dropped, self.unattended[job] = may_be_dropped or not job:ready(), nil
  end
  ---@diagnostic disable-next-line: param-type-mismatch
  if may_be_dropped and collectgarbage("isrunning") then
    collectgarbage()
  end
end

---@param self lumat.Worker
---@param method string
---@return lumat.Job
local function submit(self, method, ...)
  local call = "worker:" .. method
  local thread, request = thread_of(self, call), messages.pack(call, method, ...)
  cancel_dropped_iterators(self)
  local job = thread:submit(request)
    or thread:count_unfinished() < self.max_queue and thread:submit(request)
  if not job then
    local format = "the queue is full, with %d unfinished jobs; try again later, or raise max_queue"
    check.fail_because("full_queue", call, format, self.max_queue)
  end
  return jobs.new(self, call, job --[[@as lumat.NativeJob]])
end

--- Starts a call of one of the worker's other methods, and returns at once.
---@param method string
---@return lumat.Job
function Worker:submit(method, ...)
  return submit(self, check.argument("worker:submit", "the method", method, METHOD), ...)
end

--- The number of jobs that wait or run.
---@return integer
function Worker:pending(...)
  check.no_more("worker:pending", ...)
  return self.thread and self.thread:count_unfinished() or 0
end

--- Cancels its jobs, and ends the thread.
function Worker:close(...)
  check.no_more("worker:close", ...)
  local thread = self.thread
  self.setup, self.thread = nil, nil
  if thread then
    thread:close()
  end
end

for _, method in ipairs(WITH_RESULTS) do
  Worker[method] = function(self, ...)
    return submit(self, method, ...):result()
  end
end

for _, method in ipairs(WITH_PIECES) do
  Worker[method] = function(self, ...)
    return jobs.pieces_of(submit(self, method, ...))
  end
end

for name, method in pairs(Worker) do
  Worker[name] = name == "__index" and method or check.method("worker:" .. name, KIND, method)
end

--- models.start.
---@param for_loading lumat.OptionList those of models.load
---@param name string
---@param opts? lumat.WorkerOptions
---@return lumat.Worker
return function(for_loading, name, opts, ...)
  check.argument("models.start", "the folder", name, check.STRING)
  local known = {}
  for _, options in ipairs { for_loading, OPTIONS } do
    for key, option in pairs(options) do
      known[key] = option
    end
  end
  local chosen, load_options = check.options("models.start", known, opts, ...), {}
  for key in pairs(for_loading) do
    load_options[key] = chosen[key]
  end
  local self = setmetatable({
    setup = setup_of(name, load_options, chosen),
    max_queue = chosen.max_queue,
    unattended = setmetatable({}, { __mode = "k" }),
  }, Worker)
  if not hosts.is_about_to_fork() then
    thread_of(self, "models.start")
  end
  return self
end
