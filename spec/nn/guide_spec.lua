local suite = require "spec.support.suite"

suite.on_each_device("docs/networks.md", function(device)
  it("has Lua that runs, and whose assertions hold", function()
    local count = 0
    for code in suite.read_file("docs/networks.md"):gmatch("```lua\n(.-)```") do
      assert.matches("assert%(", code)
      suite.output_of(code, { LUMAT_DEVICE = device })
      count = count + 1
    end
    assert.equal(2, count)
  end)
end)
