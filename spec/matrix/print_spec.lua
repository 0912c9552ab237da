local lumat = require "lumat"
local suite = require "spec.support.suite"

local function assert_prints(lines, matrix)
  assert.are.equal(table.concat(lines, "\n"), tostring(matrix))
end

suite.on_each_device("tostring", function(device)
  it("aligns the columns under a heading", function()
    assert_prints({
      "2x3 float matrix on " .. device,
      "     1  0.333333   nan",
      "  -200     1e+10  -inf",
    }, lumat.matrix({ { 1, 1 / 3, 0 / 0 }, { -200, 1e10, -math.huge } }, { device = device }))
  end)
end)

suite.on_cpu("tostring", function()
  it("elides the middle of a large matrix", function()
    local row = lumat.arange(1, 1000, { device = "cpu" })
    assert_prints({ "1x1000 float matrix on cpu", "  1  2  3  4  ...  997  998  999  1000" }, row)
    local _, line_breaks = tostring(row:trans()):gsub("\n", "")
    assert.are.equal(9, line_breaks)
  end)

  it("shows every digit of an int", function()
    local large = lumat.full(1, 1, 2 ^ 62, { dtype = "int", device = "cpu" }) + 1
    assert_prints({ "1x1 int matrix on cpu", "  4611686018427387905" }, large)
  end)

  it("gives only the heading of an empty matrix", function()
    assert_prints({ "0x3 float matrix on cpu" }, lumat.empty(0, 3, { device = "cpu" }))
  end)
end)
