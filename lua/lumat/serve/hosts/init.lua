--- The ways to wait for a job, of which each call takes the one that suits where it runs.
local blocking = require "lumat.serve.hosts.blocking"
local native = require "lumat.serve.native"
local neovim = require "lumat.serve.hosts.neovim"
local nginx = require "lumat.serve.hosts.nginx"

---@class lumat.Waiter
---@field wait fun() returns when the job may have news
---@field close fun()

---@class lumat.Host
---@field waiter_for fun(job: lumat.NativeJob, call: string): lumat.Waiter for this coroutine
---@field ends_with_request? boolean its waiters close by themselves when they are left

local hosts = { is_about_to_fork = nginx.is_master }

---@return lumat.Host
function hosts.current()
  local is_yieldable = native.is_yieldable() -- not within `require`, for one
  return is_yieldable and (nginx.can_yield() and nginx or neovim.can_yield() and neovim) or blocking
end

return hosts
