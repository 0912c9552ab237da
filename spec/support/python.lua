-- The Python that LUMAT_TEST_PYTHON names, for specs that compare with its libraries.
local busted = require "busted"
local json = require "lumat.json"

local PYTHON = os.getenv("LUMAT_TEST_PYTHON") or ""

local python = {}

-- A spec that is pending without Python.
function python.it(title, body)
  if PYTHON == "" then
    return busted.pending(title .. " (needs LUMAT_TEST_PYTHON)")
  end
  busted.it(title, body)
end

-- Runs a script with its arguments. It must succeed.
function python.run(...)
  local command = 'env -u LD_PRELOAD "%s" %s 2>&1; echo "exit $?"'
  local pipe = assert(io.popen(command:format(PYTHON, table.concat({ ... }, " "))))
  local output = pipe:read("*a")
  pipe:close()
  assert(output:find("exit 0\n$"), output)
end

-- Returns a function that sends a job to a script, and returns its result; each is a line of JSON.
-- The script starts at the first job, and ends with the `describe`.
function python.server(script)
  local jobs, results
  busted.teardown(function()
    return jobs and jobs:close() and results:close()
  end)
  return function(job)
    if jobs == nil then
      local pipe = os.tmpname()
      os.execute(("rm %s && mkfifo %s"):format(pipe, pipe))
      jobs = assert(io.popen(('env -u LD_PRELOAD "%s" %s >%s'):format(PYTHON, script, pipe), "w"))
      results = assert(io.open(pipe))
      os.remove(pipe)
    end
    assert(jobs, script .. " has ended"):write(json.encode(job), "\n")
    jobs:flush()
    local line = results:read()
    jobs = line ~= nil and jobs -- another write would end this process too
    local reply = json.decode(assert(line, script .. " has ended"))
    assert(not reply.error, reply.error)
    return reply.result
  end
end

return python
