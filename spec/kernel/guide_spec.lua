local suite = require "spec.support.suite"

suite.on_each_device("docs/kernels.md", function(device)
  it("has Lua that runs, and whose assertions hold", function()
    local fused, raw = suite.read_file("docs/kernels.md"):match("```lua\n(.-)```.*```lua\n(.-)```")
    for _, code in ipairs { fused, device ~= "cpu" and raw or nil } do
      assert.matches("assert%(", code)
      suite.output_of(code, { LUMAT_DEVICE = device })
    end
  end)
end)
