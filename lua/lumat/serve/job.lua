--- A job as the host sees it: the text so far, and in the end its results or its error.
local check = require "lumat.check"
local hosts = require "lumat.serve.hosts"
local messages = require "lumat.serve.messages"

local WHY_CANCELLED = {
  cancelled = "the job was cancelled",
  abandoned = "the job was cancelled, since its client has gone",
  closed = "the job was cancelled, since the worker was closed",
  forked = "the job was under way as the process forked, and goes on only in the parent",
}

---@class lumat.Job
---@field package call string
---@field package worker lumat.Worker which must not be collected before its jobs
---@field package native lumat.NativeJob
---@field package pieces string[] that have come; an empty one says that the arguments are right
---@field package taken integer of those
---@field package outcome? lumat.Outcome
---@field package bytes? string of the results, or the error
---@field package waiters table<string, lumat.Waiter> by their coroutine and host
local Job = {}
Job.__index = Job

local KIND = check.kind("a job", function(value)
  return getmetatable(value) == Job
end)

---@param self lumat.Job
---@return boolean has_ended
local function update(self)
  if not self.outcome then
    self.outcome, self.bytes = self.native:take_news(self.pieces)
  end
  return self.outcome ~= nil
end

--- Waits until the job has ended, or has so many pieces. A waiter stays open until the job's end,
--- since closing it tells the worker that nobody wants the job.
---@param self lumat.Job
---@param piece_count number
local function await(self, piece_count)
  if self.outcome and not next(self.waiters) then
    return
  end
  local host = hosts.current()
  local key = ("%p %p"):format(coroutine.running() or self, host)
  local waiter = self.waiters[key] or not update(self) and host.waiter_for(self.native, self.call)
  self.waiters[key] = waiter or nil
  while not update(self) and #self.pieces < piece_count do
    self.worker.unattended[self] = nil
    waiter.wait()
  end
  if waiter and self.outcome then
    self.waiters[key] = nil
    waiter.close()
  end
  local is_unattended = not self.outcome and not host.ends_with_request
  self.worker.unattended[self] = is_unattended or nil
end

---@param self lumat.Job
local function raise_failure(self)
  if self.outcome == "failed" then
    check.raise(self.bytes)
  elseif self.outcome and self.outcome ~= "finished" then
    check.fail_because("cancelled", self.call, WHY_CANCELLED[self.outcome])
  end
end

--- Whether the job has ended, in whatever way, so that `result` would not wait.
---@return boolean
function Job:ready(...)
  check.no_more("job:ready", ...)
  return update(self)
end

--- Waits for the job's end, and returns its results or raises its error.
---@return any ...
function Job:result(...)
  check.no_more("job:result", ...)
  await(self, math.huge)
  raise_failure(self)
  return messages.unpack(self.bytes)
end

--- The text since the last read. It never waits.
---@return string
function Job:read(...)
  check.no_more("job:read", ...)
  update(self)
  local first = self.taken + 1
  self.taken = #self.pieces
  return table.concat(self.pieces, "", first)
end

function Job:cancel(...)
  check.no_more("job:cancel", ...)
  self.native:cancel()
end

for _, name in ipairs { "ready", "result", "read", "cancel" } do
  Job[name] = check.method("job:" .. name, KIND, Job[name])
end

local jobs = {}

---@param worker lumat.Worker
---@param call string
---@param native lumat.NativeJob
---@return lumat.Job
function jobs.new(worker, call, native)
  local self = { worker = worker, call = call, native = native }
  self.pieces, self.taken, self.waiters = {}, 0, {}
  return setmetatable(self, Job)
end

--- An iterator like the model's own. As with that one, wrong arguments are an error here already.
---@param job lumat.Job
---@return lumat.Pieces
function jobs.pieces_of(job)
  await(job, 1)
  if not job.pieces[1] then
    raise_failure(job)
  end
  job.taken = 1
  return function()
    await(job, job.taken + 1)
    if job.taken >= #job.pieces then
      return nil, select(2, job:result())
    end
    job.taken = job.taken + 1
    return job.pieces[job.taken]
  end
end

return jobs
