local Folder = require "spec.support.folder"
local suite = require "spec.support.suite"

suite.on_cpu("examples/embed", function()
  local host = os.getenv("LUMAT_EMBED")
  if not host then
    pending("needs the path of the built program in LUMAT_EMBED")
    return
  end
  local folder = Folder.new()

  local function run(script)
    local pipe = assert(io.popen(('%q %s 2>&1; echo "exit $?"'):format(host, script)))
    local output = pipe:read("*a")
    pipe:close()
    return output
  end

  it("finds the script's result in its own buffer", function()
    local e = math.exp(1)
    local total = 1 + e + e * e
    local first_row = ("%.4f %.4f %.4f"):format(1 / total, e / total, e * e / total)
    assert.equal(first_row .. "\n0.3333 0.3333 0.3333\nexit 0\n", run("examples/embed/softmax.lua"))
  end)

  it("gets lumat's errors as text", function()
    local output = run(folder:write("wrong.lua", 'require("lumat").zeros(-1, 1)'))
    suite.assert_contains(output, "wrong.lua:1: lumat.zeros", "got -1", "exit 1")
  end)
end)
