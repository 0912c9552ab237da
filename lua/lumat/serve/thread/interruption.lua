--- Giving up a long call, such as loading or transcribing, once nobody waits for it. Such a call
--- opens a scope for each tensor or layer, and expects errors there, as when memory runs out.
local lumat = require "lumat"

local interruption = {}

---@type lumat.TakenJob? for which alone the thread works now
local sole_job

--- Changes lumat.scope, in the thread's own Lua state.
---@param queue lumat.NativeQueue
function interruption.install(queue)
  local scope = lumat.scope
  rawset(lumat, "scope", function(...)
    if queue.is_closed() or sole_job and not sole_job:is_wanted() then
      error("the call was interrupted", 0)
    end
    return scope(...)
  end)
end

--- As pcall, but f fails soon after the job has been cancelled.
---@param job lumat.TakenJob
---@param f fun(...): string
---@return boolean, any
function interruption.pcall_for(job, f, ...)
  sole_job = job
  local succeeded, result = pcall(lumat.scope, f, ...)
  sole_job = nil
  return succeeded, result
end

return interruption
