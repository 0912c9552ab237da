-- Short runs of what scripts/endure does at length.
local Folder = require "spec.support.folder"
local suite = require "spec.support.suite"

suite.on_cpu("a long job", function()
  local folder = Folder.new()

  local function run(script, amount)
    local command = ("spec/endurance/%s %s %d"):format(script, folder.root, amount)
    local output, status = suite.luajit(command, { LUMAT_DEVICE = "cpu" })
    assert(status == 0, output)
    return output
  end

  it("keeps its memory flat while it trains, saves and loads", function()
    suite.assert_contains(run("work.lua", 2), "Memory is flat.")
  end)

  it("leaves whole files when it is killed", function()
    suite.assert_contains(run("kill.lua", 20), "20 kills", "no broken file")
  end)
end)
