-- Elements, views and the lifetime of the storage that they share.
local lumat = require "lumat"
local suite = require "spec.support.suite"

suite.on_each_placement("a matrix", function(opts)
  local m
  before_each(function()
    m = lumat.matrix({ { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 } }, opts)
  end)

  it("reads and writes elements", function()
    m:set(1, 3, 0.5)
    m[2][1] = -4
    assert.are.equal(0.5, m[1][3])
    assert.are.equal(-4, m:get(2, 1))
    assert.are.equal(8, m:row(3):col(2):item())
    assert.are.same({ { 1, 2, 0.5 }, { -4, 5, 6 }, { 7, 8, 9 } }, m:totable())
  end)

  it("reads and writes elements in a loop that is compiled, NaN among them", function()
    local view, sum = m:cols(2, 3), 0
    for k = 1, 200 do
      view[k % 3 + 1][2] = k
      sum = sum + view[k % 3 + 1][2] - view[1][1]
    end
    view[2][1] = 0 / 0
    assert.are.equal(200 * 201 / 2 - 200 * 2, sum)
    assert.is_true(view[2][1] ~= view[2][1])
    suite.assert_matrix({ { 1, 2, 198 }, { 4, 0 / 0, 199 }, { 7, 8, 200 } }, m)
  end)

  it("has views whose ranges include both ends", function()
    assert.are.same({ { 4, 5, 6 } }, m:row(2):totable())
    assert.are.same({ { 3 }, { 6 }, { 9 } }, m:col(3):totable())
    assert.are.same({ { 4, 5 }, { 7, 8 } }, m:rows(2, 3):cols(1, 2):totable())
    assert.are.same({ { 4, 5 }, { 6, 7 }, { 8, 9 } }, m:rows(2, 3):reshape(3, 2):totable())
    assert.are.same({ 0, 3 }, { m:rows(4, 3):shape() })
    assert.are.same({ 3, 0 }, { m:cols(1, 0):shape() })
  end)

  it("shares storage with its views", function()
    local corner = m:rows(2, 3):cols(2, 3):fill(0)
    corner[2][1] = 80
    m:reshape(1, 9):set(1, 6, 60)
    suite.assert_matrix({ { 1, 2, 3 }, { 4, 0, 60 }, { 7, 80, 0 } }, m)
    suite.assert_matrix({ { 0, 60 }, { 80, 0 } }, corner)
  end)

  it("refuses positions that it does not have", function()
    -- stylua: ignore
    local bad_calls = {
      ["no row 0 (indices count from 1)"] = function() return m[0][1] end,
      ["no row 4"] = function() m:get(4, 1) end,
      ["no row 1.5"] = function() m:row(1.5) end,
      ["no row nan"] = function() return m[0 / 0] end,
      ["no column 4"] = function() m[1][4] = 0 end,
      ["no column -1"] = function() m:set(1, -1, 0) end,
      ["no column 3"] = function() m:cols(1, 2):get(1, 3) end,
      ["no rows 2 to 4"] = function() m:rows(2, 4) end,
      ["no columns 3 to 1"] = function() m:cols(3, 1) end,
      ["1x1 matrix, got 3x3"] = function() m:item() end,
      ["3x3 matrix cannot become 2x4"] = function() m:reshape(2, 4) end,
      ["gaps"] = function() m:cols(1, 2):reshape(2, 3) end,
      ["cannot assign to m[1]"] = function() m[1] = 5 end,
      ['must be a number, got "x"'] = function() m[1][1] = "x" end,
    }
    for text, call in pairs(bad_calls) do
      suite.assert_fails(call, text)
    end
    assert.are.equal(45, m:sum())
  end)

  it("leaves its storage to its views when it is freed or collected", function()
    local of_freed, of_collected = m:row(2), m:clone():row(3)
    m:free()
    collectgarbage()
    lumat.zeros(3, 3, opts) -- would take over a block that had been released
    suite.assert_matrix({ { 4, 5, 6 } }, of_freed)
    suite.assert_matrix({ { 7, 8, 9 } }, of_collected)
  end)

  it("is an error to use once freed", function()
    local row, other = m[1], m:clone()
    m:free()
    m:free()
    -- stylua: ignore
    local uses = {
      function() m:nrow() end,
      function() m:softmax() end,
      function() return row[1] end,
      function() return other + m end,
      function() m:exp(other) end,
      function() other:exp(m) end,
      function() other:copy(m) end,
      function() other:take_rows(m) end,
      function() lumat.concat_rows({ other, m }) end,
    }
    for _, use in ipairs(uses) do
      suite.assert_fails(use, "freed")
    end
    assert.are.equal("freed matrix", tostring(m))
  end)

  it("is an error to use once finalized", function()
    local survivor
    local function leave_to_a_finalizer()
      local guard, doomed = newproxy(true), lumat.ones(1, 1, opts)
      getmetatable(guard).__gc = function()
        survivor = doomed
      end
    end
    leave_to_a_finalizer()
    collectgarbage()
    collectgarbage()
    suite.assert_fails(function()
      survivor:sum()
    end, "freed")
  end)
end)
