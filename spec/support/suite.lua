-- What every spec needs: the devices under test, comparisons, and child processes.
--
-- LUMAT_TEST_DEVICES lists the devices, as in "cpu,cuda". The default is the CPU and the first GPU,
-- if there is one. A listed device that does not work fails its specs.
local assert = require "luassert"
local busted = require "busted"
local lumat = require "lumat"
local Grid = require "spec.support.grid"

local suite = {}

lumat.seed(0) -- so that a spec which sets no seed still repeats

local function devices_under_test()
  local names = {}
  for name in (os.getenv("LUMAT_TEST_DEVICES") or ""):gmatch("[^,%s]+") do
    names[#names + 1] = name == "cuda" and "cuda:0" or name
  end
  return #names > 0 and names or { "cpu", lumat.devices()[2] }
end

-- Spelled as m:device() spells them.
suite.devices = devices_under_test()
suite.real_dtypes = { "float", "double" }

for _, device in ipairs(suite.devices) do
  suite.has_cpu = suite.has_cpu or device == "cpu"
  suite.gpu = suite.gpu or (device ~= "cpu" and device or nil)
end

-- Describes body(device) for each device.
function suite.on_each_device(title, body)
  for _, device in ipairs(suite.devices) do
    busted.describe(("%s on %s"):format(title, device), function()
      body(device)
    end)
  end
end

-- Describes body(opts) for each device, in float and in double. Constructors accept `opts`.
function suite.on_each_placement(title, body)
  for _, device in ipairs(suite.devices) do
    for _, dtype in ipairs(suite.real_dtypes) do
      busted.describe(("%s in %s on %s"):format(title, dtype, device), function()
        body({ dtype = dtype, device = device })
      end)
    end
  end
end

-- For specs that do not depend on the device, which a run on a GPU alone skips.
function suite.on_cpu(title, body)
  if suite.has_cpu then
    busted.describe(title, body)
  end
end

-- Compares a matrix with a list of rows or a number for all elements, within
-- tolerance·max(1, |expected|), or exactly. NaN matches only an expected NaN.
function suite.assert_matrix(expected, matrix, tolerance)
  local actual = Grid.of(matrix)
  local wanted = type(expected) == "number" and Grid.full(actual.nrow, actual.ncol, expected)
    or Grid.from_rows(expected)
  for k, value in ipairs(wanted.values) do
    wanted.scales[k] = math.max(1, math.abs(value))
  end
  assert.is_nil(wanted:difference(actual, tolerance))
end

function suite.assert_near(expected, actual, allowed)
  local message = ("got %.17g, expected %.17g ± %g"):format(actual, expected, allowed)
  assert(math.abs(actual - expected) <= allowed, message)
end

function suite.assert_contains(text, ...)
  for _, part in ipairs({ ... }) do
    assert(text:find(part, 1, true), ("expected %q in %q"):format(part, text))
  end
end

-- The action must raise an error whose message contains each of the given texts.
function suite.assert_fails(action, ...)
  local succeeded, message = pcall(action)
  assert(not succeeded, "expected an error with: " .. table.concat({ ... }, ", "))
  suite.assert_contains(message, ...)
end

function suite.read_file(path)
  local file = assert(io.open(path, "rb"))
  local content = file:read("*a")
  file:close()
  return content
end

function suite.write_file(path, content)
  local file = assert(io.open(path, "wb"))
  file:write(content)
  file:close()
end

local CHILD_SECONDS = 120

-- Runs `luajit arguments` with the variables of `environment` added. Returns all that it printed,
-- less the last newline, and its exit status, which is 124 if it hung.
function suite.luajit(arguments, environment)
  local command = { "timeout", CHILD_SECONDS, "env" }
  for name, value in pairs(environment or {}) do
    command[#command + 1] = ("%s='%s'"):format(name, value)
  end
  command[#command + 1] = ('luajit %s 2>&1; echo "exit $?"'):format(arguments)
  local pipe = assert(io.popen(table.concat(command, " ")))
  local output, status = pipe:read("*a"):match("^(.-)\n?exit (%d+)\n$")
  pipe:close()
  return output, tonumber(status)
end

-- What Lua source prints in a process of its own, which must succeed.
function suite.output_of(source, environment)
  local path = os.tmpname()
  suite.write_file(path, source)
  local output, status = suite.luajit(path, environment)
  os.remove(path)
  assert(status == 0, ("the child process exited with %d:\n%s"):format(status, output))
  return output
end

return suite
