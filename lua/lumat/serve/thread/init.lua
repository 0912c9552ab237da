--- The life of a worker's thread. It loads the model, and gives new jobs to the runner of their
--- method. The runners take turns, each with a step that is short enough to keep the others moving.
local Calls = require "lumat.serve.thread.calls"
local Embeddings = require "lumat.serve.thread.embeddings"
local Generations = require "lumat.serve.thread.generations"
local check = require "lumat.check"
local families = require "lumat.models.families"
local interruption = require "lumat.serve.thread.interruption"
local lumat = require "lumat"
local messages = require "lumat.serve.messages"
local models = require "lumat.models"

---@class lumat.Runner
---@field takes fun(self, method: string, ...: any): boolean
---@field add fun(self, job: lumat.TakenJob, method: string, ...: any) an error fails that job
---@field is_idle fun(self): boolean
---@field step fun(self)

---@param setup lumat.WorkerSetup
---@return nn.Class
local function load(setup)
  lumat.set_threads(setup.threads)
  lumat.set_tf32(setup.allows_tf32)
  families.adopt(setup.families)
  if not setup.model then
    check.raise(setup.problem)
  end
  return models.load(setup.model, setup.load_options) --[[@as nn.Class]]
end

---@param runners lumat.Runner[] of which the last takes any job
---@param job lumat.TakenJob
local function assign(runners, job, ...)
  for _, runner in ipairs(runners) do
    if runner:takes(...) then
      return runner:add(job, ...)
    end
  end
end

---@param runners lumat.Runner[]
---@param job lumat.TakenJob
local function admit(runners, job)
  local is_admitted, problem = pcall(function()
    return job:is_wanted() and assign(runners, job, messages.unpack(job:take_request()))
  end)
  if not is_admitted then
    job:fail(tostring(problem))
  end
end

--- Runs until the queue is closed. An error ends all jobs, also those to come.
---@param queue lumat.NativeQueue
---@param setup lumat.WorkerSetup
return function(queue, setup)
  interruption.install(queue)
  local model = load(setup)
  collectgarbage()
  local runners = {
    Generations.new(model, { max_batch = setup.max_batch, max_positions = setup.max_positions }),
    Embeddings.new(model, setup.max_batch),
    Calls.new(model),
  }
  while not queue.is_closed() do
    for _, job in ipairs(queue.take_new_jobs()) do
      admit(runners, job)
    end
    local has_worked = false
    for _, runner in ipairs(runners) do
      if not runner:is_idle() then
        runner:step()
        has_worked = true
      end
    end
    if not has_worked then
      queue.await_jobs()
    end
  end
end
