-- The Python that LUMAT_TEST_PYTHON names, for specs that compare with its libraries.
local busted = require "busted"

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

return python
