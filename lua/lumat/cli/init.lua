--- The command `lumat`, which bin/lumat starts. It is no part of the public interface.
local COMMANDS = {
  "fetch",
  "list",
  "embed",
  "classify",
  "tag",
  "chat",
  "transcribe",
  "quantize",
  "tune",
  "run",
  "info",
}
local FAILURE, WRONG_USAGE = 1, 2

---@class lumat.Command
---@field summary string
---@field details? string
---@field define? fun(command: table) adds the arguments to argparse's command
---@field run? fun(args: table): boolean? false after failures that it has reported itself

--- The current folder may hold anybody's files, so no code comes from there.
---@param path string
---@return string
local function absolute_only(path)
  return ((";" .. path):gsub(";[^/;][^;]*", ""))
end

---@param terminal table
---@return table parser
local function new_parser(terminal)
  local has_argparse, argparse = pcall(require, "argparse")
  if not has_argparse then
    terminal.fail("the command needs argparse, from the package lua-argparse or the rock argparse")
  end
  local parser = argparse("lumat", "Runs pretrained models, and scripts that use lumat's matrices.")
  parser:command_target("command"):help_max_width(80):epilog("lumat COMMAND --help explains one.")
  parser:flag("--version", "Show the version and exit."):action(function()
    terminal.write(("lumat %s\n"):format(require("lumat")._VERSION))
    os.exit(0)
  end)
  for _, name in ipairs(COMMANDS) do
    local own = require("lumat.cli.commands." .. name) --[[@as lumat.Command]]
    local command = parser:command(name):summary(own.summary):help_max_width(80)
    command:description(own.summary .. " " .. (own.details or ""))
    if own.define then
      own.define(command)
    end
  end
  return parser
end

---@param terminal table
---@param arguments string[]
---@return integer status
local function run(terminal, arguments)
  local is_parsed, args = new_parser(terminal):pparse(arguments[1] and arguments or { "--help" })
  if not is_parsed then
    local command = package.loaded["lumat.cli.commands." .. arguments[1]] and arguments[1] .. " "
    terminal.report(("%s; see lumat %s--help"):format(args, command or ""))
    return WRONG_USAGE
  end
  return require("lumat.cli.commands." .. args.command).run(args) == false and FAILURE or 0
end

---@param arguments string[]
return function(arguments)
  package.path, package.cpath = absolute_only(package.path), absolute_only(package.cpath)
  require("lumat.cli.system").end_at_interrupt()
  local terminal = require "lumat.cli.terminal"
  local succeeded, result = pcall(run, terminal, arguments)
  if not succeeded then
    terminal.report(terminal.words_of(result))
  end
  os.exit(succeeded and result or FAILURE)
end
