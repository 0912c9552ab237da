--- A progress bar for a known number of steps, drawn only on a terminal.
local terminal = require "lumat.cli.terminal"

--- Returns a function to call after each of `total` steps. The last call wipes the bar.
---@param label string
---@param total integer
---@return fun()
return function(label, total)
  local done = 0
  return function()
    done = done + 1
    if done < total then
      terminal.progress(label, done / total)
    else
      terminal.end_progress()
    end
  end
end
