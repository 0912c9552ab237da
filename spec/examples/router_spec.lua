-- spec/serve/hosts/router_spec.lua tunes a router, and serves it.
local fortunes = require "examples.router.fortunes"
local suite = require "spec.support.suite"

suite.on_cpu("examples/router.lua", function()
  it("reads Debian's fortunes as plain lines, and holds a quarter out", function()
    local training, held_out = fortunes.read(fortunes.FOLDER)
    local topic_of = {}
    for _, example in ipairs(training) do
      assert.not_matches("%c", example.text)
      topic_of[example.text] = example.label
    end
    for _, example in ipairs(held_out) do
      assert.is_nil(topic_of[example.text])
    end
    assert.is_true(#training > 500)
    suite.assert_near(0.25, #held_out / (#training + #held_out), 0.01)
  end)

  it("names the package that it misses", function()
    local output, status = suite.luajit("examples/router.lua unwritten --data no-such-folder")
    assert.equal(1, status)
    suite.assert_contains(output, "no-such-folder/computers: No such file", "package fortunes")
  end)
end)
