local suite = require "spec.support.suite"

local function assert_refused(arguments, message)
  local output, status = suite.luajit("examples/" .. arguments)
  assert.equal(1, status)
  suite.assert_contains(output, message)
  assert.not_matches("traceback", output)
end

suite.on_cpu("as a command,", function()
  for _, example in ipairs { "classify.lua", "fashion.lua", "kmeans.lua", "nerv_network.lua" } do
    it(example .. " explains its options", function()
      local output, status = suite.luajit("examples/" .. example .. " --help")
      assert.equal(0, status)
      suite.assert_contains(output, "Usage: " .. example, "--device", "(default: auto)")
    end)

    it(example .. " refuses an unknown device", function()
      assert_refused(example .. " --device abacus", 'or "auto", got "abacus"')
    end)
  end

  it("an example refuses numbers outside an option's rule", function()
    assert_refused("classify.lua --epochs 0", "--epochs must be a whole number from 1, got 0")
    assert_refused("kmeans.lua --seed 1.5", "--seed must be a whole number from 0, got 1.5")
    assert_refused("nerv_network.lua --points 10", "--points must be a whole number from 50")
    assert_refused("nerv_network.lua --rate fast", "--rate must be a number above 0, got fast")
  end)
end)
