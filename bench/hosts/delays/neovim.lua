--- Notes how late a timer of 10 ms runs in Neovim's main loop.
local activities = require "bench.hosts.delays.activities"
local vim = rawget(_G, "vim")

local MILLISECONDS = 10

local function tick(due)
  local now = vim.loop.hrtime() / 1e9
  activities.note(now - (due or now))
  vim.defer_fn(function()
    tick(now + MILLISECONDS / 1e3)
  end, MILLISECONDS)
end

vim.schedule(tick)
vim.defer_fn(
  coroutine.wrap(function()
    local succeeded, problem = pcall(activities.run, function(job)
      job:result()
    end)
    io.stderr:write(succeeded and "" or problem .. "\n")
    vim.cmd(succeeded and "quit" or "cquit")
  end),
  2000
)
