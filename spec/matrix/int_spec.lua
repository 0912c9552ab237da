local lumat = require "lumat"
local suite = require "spec.support.suite"

suite.on_each_device("an int matrix", function(device)
  local opts = { dtype = "int", device = device }
  local m
  before_each(function()
    m = lumat.matrix({ { 1, 2 }, { 3, 4 } }, opts)
  end)

  local function assert_ints(expected, matrix)
    assert.are.equal("int", matrix:dtype())
    suite.assert_matrix(expected, matrix)
  end

  it("shifts with + and -", function()
    assert_ints({ { 2, 3 }, { 4, 5 } }, m + 1)
    assert_ints({ { 9, 8 }, { 7, 6 } }, 10 - m)
    assert_ints({ { 0, 0 }, { 2, 2 } }, m - m:row(1))
  end)

  it("keeps 64 bits", function()
    local large = m + 2 ^ 62
    assert_ints({ { 1, 2 }, { 3, 4 } }, large - 2 ^ 62)
    suite.assert_matrix({ { 0, 0 }, { 1, 1 } }, lumat.gt(large, large:row(1)))
  end)

  it("is gathered and rearranged", function()
    assert_ints({ { 3, 4 } }, m:take_rows({ 2 }))
    assert_ints({ { 2 }, { 3 } }, m:pick({ 2, 1 }))
    assert_ints({ { 1, 3 }, { 2, 4 } }, m:trans())
    assert_ints({ { 1, 2, 1 }, { 3, 4, 3 } }, lumat.concat_cols({ m, m:col(1) }))
  end)

  it("is compared, which gives floats", function()
    assert.are.equal("float", lumat.eq(m, m):dtype())
    suite.assert_matrix({ { 0, 1 }, { 0, 0 } }, lumat.eq(m, 2))
    suite.assert_matrix({ { 1, 1 }, { 0, 0 } }, lumat.lt(m, 2.5))
    suite.assert_matrix({ { 0, 0 }, { 1, 1 } }, lumat.le(2.5, m))
  end)

  it("refuses other arithmetic, and says how to convert", function()
    -- stylua: ignore
    local calls = {
      function() return m * 2 end,
      function() return m * m end,
      function() return m / m end,
      function() return m ^ 2 end,
      function() return m + 0.5 end,
      function() lumat.add(m, m, 2, 1) end,
      function() m:exp() end,
      function() m:rowsum() end,
      function() m:softmax() end,
      function() m:normalize() end,
      function() m:fill(0.5) end,
      function() m:set(1, 1, 0 / 0) end,
      function() m:set(1, 1, 2 ^ 63) end,
    }
    for _, call in ipairs(calls) do
      suite.assert_fails(call, "int", 'm:to{dtype = "float"}')
    end
    assert_ints({ { 1, 2 }, { 3, 4 } }, m)
  end)
end)
