local lumat = require "lumat"
local terminal = require "lumat.cli.terminal"

---@type lumat.Command
return {
  summary = "Shows the version, the processor and the GPUs, for a bug report.",
  run = function()
    terminal.write(lumat.info() .. "\n")
  end,
}
