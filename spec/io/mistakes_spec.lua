local dice = require "spec.support.mistakes.dice"
local public = require "spec.support.public"
local signatures = require "spec.support.mistakes.signatures"
local suite = require "spec.support.suite"

suite.on_each_device("random calls, right and wrong,", function(device)
  it("know the arguments of every public function", function()
    assert.are.same(dice.keys(public.functions), dice.keys(signatures))
  end)

  it("fail with clear errors and change nothing then, and never crash, hang or leak", function()
    local output, status = suite.luajit("spec/support/mistakes/run.lua 15000 1 " .. device)
    assert(status == 0, output)
    assert.is_true(tonumber(output:match("(%d+)%% succeeded")) >= 40, output)
  end)
end)
