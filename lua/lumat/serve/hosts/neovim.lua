--- Waiting in a coroutine of Neovim, whose event loop resumes it.
local vim = rawget(_G, "vim")

local neovim = {}

--- The Lua states of Neovim's other threads have no `schedule`.
---@return boolean
function neovim.can_yield()
  return type(vim) == "table" and vim.schedule ~= nil and coroutine.running() ~= nil
end

---@param job lumat.NativeJob
---@return lumat.Waiter
function neovim.waiter_for(job)
  local socket = job:open_socket()

  local function wait()
    local waiting, poll = coroutine.running(), (vim.uv or vim.loop).new_poll(socket:number())
    local function resume()
      if not poll:is_closing() then -- or else something else has resumed the coroutine
        local succeeded, problem = coroutine.resume(waiting)
        assert(succeeded, not succeeded and debug.traceback(waiting, problem))
      end
    end
    poll:start("r", function()
      poll:stop()
      vim.schedule(resume) -- since most of Neovim's functions are forbidden in this callback
    end)
    coroutine.yield()
    poll:close()
    socket:await(0)
  end

  return {
    wait = wait,
    close = function()
      socket:close()
    end,
  }
end

return neovim
