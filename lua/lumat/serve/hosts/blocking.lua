--- Waiting where there is nothing to yield to.
local blocking = {}

-- Lua gets control now and then, so that Ctrl-C can interrupt the script.
local MILLISECONDS = 100

---@param job lumat.NativeJob
---@return lumat.Waiter
function blocking.waiter_for(job)
  local socket = job:open_socket()
  return {
    wait = function()
      socket:await(MILLISECONDS)
    end,
    close = function()
      socket:close()
    end,
  }
end

return blocking
