local Folder = require "spec.support.folder"
local suite = require "spec.support.suite"

local function run(arguments)
  return suite.luajit("examples/char_lstm.lua --device cpu " .. arguments)
end

suite.on_cpu("examples/char_lstm.lua", function()
  local folder = Folder.new()

  it("learns a text that needs memory, in whole UTF-8 characters", function()
    local text = folder:write("text", ("aaé€"):rep(20))
    local training = " --steps 60 --hidden 16 --batch 8 --window 8 --rate 0.05"
    local output, status = run(text .. training .. " --prompt €a --length 11 --temperature 0.1")
    assert(status == 0, output)
    suite.assert_contains(output, "80 characters, 3 different", "\n€aaé€aaé€aaé€")
  end)

  it("explains its options", function()
    local output, status = run("--help")
    assert.equal(0, status)
    suite.assert_contains(output, "Usage: char_lstm.lua", "--device", "(default: auto)")
  end)

  it("says what is wrong with a text or a prompt", function()
    local short = folder:write("short", "abc")
    for arguments, message in pairs {
      [folder:path("absent")] = "absent: No such file",
      [folder.root] = "Is a directory",
      [short] = "has 3 characters, but --window 32 needs more",
      [short .. " --window 2 --prompt x"] = '--prompt has "x", which the text does not',
    } do
      local output, status = run(arguments)
      assert.equal(1, status)
      suite.assert_contains(output, message)
      assert.not_matches("traceback", output)
    end
  end)
end)
