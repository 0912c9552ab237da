-- Runs the `lumat` that was installed with the build under test, in a scratch folder.
local busted = require "busted"
local json = require "lumat.json"
local lfs = require "lfs"
local suite = require "spec.support.suite"

local Program = {}
Program.__index = Program

local prefix = package.searchpath("lumat.core", package.cpath):match("^(.*)/lib/")
Program.BIN = (prefix:find("^/") and prefix or lfs.currentdir() .. "/" .. prefix) .. "/bin"

-- Nothing of the user's is within reach: no cache, no token and no hub.
local ENVIRONMENT =
  "env -i PATH='%s' HOME='%s' LUMAT_DEVICE=cpu OMP_NUM_THREADS=1 HF_ENDPOINT=none:"

-- Each spec gets an empty folder, which is also the home folder.
function Program.new()
  local self = setmetatable({}, Program)
  busted.before_each(function()
    self.home = os.tmpname()
    assert(os.remove(self.home) and lfs.mkdir(self.home))
  end)
  busted.after_each(function()
    os.execute("rm -r " .. self.home)
  end)
  return self
end

function Program:path(name)
  return self.home .. "/" .. name
end

function Program:folder(name)
  return assert(lfs.mkdir(self:path(name))) and self:path(name)
end

function Program:write(name, content)
  suite.write_file(self:path(name), content)
  return self:path(name)
end

-- Runs lines of bash, which must end with that status. Returns standard output and standard error.
function Program:run(status, commands, input)
  self:write(".commands", "set -o pipefail\n" .. commands)
  self:write(".input", input or "")
  local environment = ENVIRONMENT:format(Program.BIN .. ":" .. os.getenv("PATH"), self.home)
  local line = 'cd %s && %s timeout 120 bash .commands <.input 2>.errors; echo "exit $?"'
  local pipe = assert(io.popen(line:format(self.home, environment)))
  local output, actual = pipe:read("*a"):match("^(.*)exit (%d+)\n$")
  pipe:close()
  local errors = suite.read_file(self:path(".errors"))
  assert(tonumber(actual) == status, ("exit %s:\n%s%s"):format(actual, output, errors))
  return output, errors
end

-- What a command prints, which must succeed and report nothing.
function Program:output(commands, input)
  local output, errors = self:run(0, commands, input)
  assert(errors == "", errors)
  return output
end

-- The command must fail with one line that has this text. Returns what it printed before.
function Program:assert_fails(commands, text, input, status)
  local output, errors = self:run(status or 1, commands, input)
  assert(errors:find("^lumat: %C+\n$") and not errors:find("%.lua:%d"), errors)
  suite.assert_contains(errors, text)
  return output
end

-- All that a command sends to a terminal.
function Program:on_terminal(command, input)
  return self:output(("script --quiet --return --command %q /dev/null"):format(command), input)
end

function Program.json_lines(output)
  local values = {}
  for line in output:gmatch("([^\n]*)\n") do
    values[#values + 1] = json.decode(line)
  end
  return values
end

-- A text with a code of each kind that controls a terminal.
Program.HOSTILE = "a\27]0;title\7\u{9B}2J\127\rb"

function Program.assert_harmless(text)
  assert(not text:find("[%z\1-\8\11-\31\127]") and not text:find("\xC2[\x80-\x9F]"), text)
end

return Program
