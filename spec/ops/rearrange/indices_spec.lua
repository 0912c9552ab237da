local lumat = require "lumat"
local suite = require "spec.support.suite"

-- The indices 3, 1, 3 in every form that is accepted.
local function index_forms(device)
  local forms = { { 3, 1, 3 } }
  for _, dtype in ipairs({ "int", "float", "double" }) do
    for _, home in ipairs({ "cpu", device }) do
      local parent = lumat.matrix(
        { { 3, 1, 3 }, { 1, 9, 9 }, { 3, 9, 9 } },
        { dtype = dtype, device = home }
      )
      forms[#forms + 1] = parent:row(1)
      forms[#forms + 1] = parent:col(1)
    end
  end
  return forms
end

suite.on_each_placement("indices", function(opts)
  local a
  before_each(function()
    a = lumat.matrix({ { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 } }, opts)
  end)

  it("may be a list, a row or a column, of any dtype, on the CPU or the device", function()
    for _, idx in ipairs(index_forms(opts.device)) do
      local taken = { { 7, 8, 9 }, { 1, 2, 3 }, { 7, 8, 9 } }
      suite.assert_matrix(taken, a:take_rows(idx))
      suite.assert_matrix(taken, a:create():take_rows(a, idx))
      suite.assert_matrix({ { 3 }, { 4 }, { 9 } }, a:pick(idx))
      suite.assert_matrix({ { 4, 5, 6 }, { 0, 0, 0 }, { 8, 10, 12 } }, a:sum_rows_by(idx, 3))
      suite.assert_matrix({ { 0, 0, 1 }, { 1, 0, 0 }, { 0, 0, 1 } }, lumat.onehot(idx, 3, opts))
    end
  end)

  it("may lie in out", function()
    local idx = lumat.matrix({ { 3 }, { 1 }, { 2 } }, { dtype = "int", device = opts.device })
    suite.assert_matrix({ { 2 }, { 3 }, { 1 } }, idx:take_rows(idx, idx))
  end)

  it("must be whole and in range, or out is left untouched", function()
    local out = lumat.full(3, 3, 7, opts)
    for _, bad in ipairs({ 0, -1, 4, 1.5, 2 ^ 40, math.huge, 0 / 0 }) do
      local shown = bad ~= bad and "nan" or ("%.14g"):format(bad)
      for _, idx in ipairs({ { 1, bad, 2 }, lumat.matrix({ 1, bad, 2 }, opts) }) do
        -- stylua: ignore
        local calls = {
          take_rows = function() out:take_rows(a, idx) end,
          pick = function() out:col(1):pick(a, idx) end,
          sum_rows_by = function() out:sum_rows_by(a, idx, 3) end,
          onehot = function() lumat.onehot(idx, 3, opts) end,
        }
        for name, call in pairs(calls) do
          suite.assert_fails(call, "lumat." .. name, "index " .. shown, "position 2")
        end
      end
    end
    suite.assert_matrix(7, out)
    assert.are.equal(45, a:sum())
  end)
end)

suite.on_each_device("indices of each dtype", function(device)
  -- A GPU's blocks take 256 at a time, and from 131,072 on they take a second turn.
  it("are checked to the last of many #large", function()
    local a = lumat.matrix({ { 5 }, { 6 } }, { device = device })
    for dtype, place in pairs({ int = 131073, float = 131072, double = 257 }) do
      local idx = lumat.full(place, 2, 2, { dtype = dtype, device = device }):col(2)
      assert.are.equal(6 * place, a:take_rows(idx):sum())
      idx:set(place, 1, 3)
      suite.assert_fails(function()
        a:take_rows(idx)
      end, ("index 3 at position %d is outside 1 to 2"):format(place))
    end
  end)
end)
