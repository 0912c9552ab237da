-- A bad call names itself and the values, leaves out untouched, and leaves the device working.
local lumat = require "lumat"
local suite = require "spec.support.suite"

-- Each row is a call, then what its message contains. The first text is the name of the call.
local BAD_CALLS = {
  { "lumat.mul(m2x3, m4x5)", "mul", "inner sizes differ: 2x3 times 4x5" },
  { "return m2x3 * m2x3", "mul", "2x3 times 2x3" },
  { "out:mul(m2x3, m2x3, 1, 0, 'T')", "mul", "out is 2x3", "3x3" },
  { "lumat.mul(m2x3, m2x3, 1, 0.5, 'T')", "mul", "beta must be 0", "0.5" },
  { "lumat.mul(m2x3, m2x3, 1, 0, 'C')", "mul", "ta must be", '"C"' },

  { "m2x3:add(m2x3)", "add", "lumat.add(a, b", "out:add(a, b" },
  { "out:add(m2x3, 0.1)", "add", "b must be a matrix, got 0.1", "out:add(a, b" },
  { "out:softmax(nil)", "softmax", "out:softmax(a)" },
  { "out:softmax(m2x3, 1)", "softmax", "too many arguments" },
  { "lumat.softmax({ 1, 2 })", "softmax", "must be a matrix, got a table" },
  { "lumat.rowsum()", "rowsum", "got nil" },
  { "out:sum(m2x3)", "sum", "too many arguments" },
  { "out:rowsort(m2x3)", "rowsort", "got a 2x3 matrix" },
  { "lumat.add(1, 2)", "add", "must be a matrix" },
  { "return m2x3 + 'one'", "add", '"one"' },
  { "return 2 ^ m2x3", "pow", "must be a matrix, got 2" },

  { "out:add(m2x3, m4x5)", "add", "do not broadcast", "2x3 and 4x5" },
  { "return m2x3:col(1) + m2x3:row(1)", "add", "2x1 and 1x3" },
  { "out:exp(m4x5)", "exp", "out is 2x3", "4x5" },
  { "out:rowsum(m2x3)", "rowsum", "out is 2x3", "2x1" },
  { "out:trans(m2x3)", "trans", "out is 2x3", "3x2" },
  { "out:softmax_grad(m2x3, m4x5)", "softmax_grad", "2x3", "4x5" },
  { "out:copy(m4x5)", "copy", "4x5", "2x3" },

  { "out:add(m2x3, doubles)", "add", "float and double", "to{dtype" },
  { "out:exp(doubles)", "exp", "out is float", "double" },
  { "out:col(1):rowargmax(m2x3)", "rowargmax", "out is float", "int" },

  { "out:clamp(m2x3, 2, 1)", "clamp", "2 and 1" },
  { "out:clamp(m2x3, 0)", "clamp", "hi must be a number, got nil" },
  { "out:pow(m2x3, 0 / 0)", "pow", "nan" },
  { "out:col(1):rowvar(m2x3, -1)", "rowvar", "ddof", "-1" },
  { "out:col(1):rowmax(m2x3:cols(1, 0))", "rowmax", "2x0" },
  { "m2x3:rowtopk(4)", "rowtopk", "k is 4", "2x3" },
  { "m2x3:rowtopk(1.5)", "rowtopk", "whole number", "1.5" },
  { "m2x3:rowsort({ reverse = true })", "rowsort", 'unknown option "reverse"', "descending" },
  { "lumat.searchsorted(m2x3, m2x3)", "searchsorted", "one row", "2x3" },
  { "(-m2x3):rowsample()", "rowsample", "row 1", "-1" },
  { "(m2x3 * 0):rowsample()", "rowsample", "row 1", "sum 0" },
  { "m2x3:clone():set(2, 2, 0 / 0):rowsample()", "rowsample", "row 2", "nan" },

  { "out:normalize(m2x3, { mode = 'zscore' })", "normalize", '"minmax"', '"zscore"' },
  { "out:normalize(m2x3, { stats = m4x5:colstats() })", "normalize", "5 columns", "2x3" },
  { "out:normalize(m2x3, { stats = lumat.stats(3) })", "normalize", "empty" },
  { "out:normalize(m2x3, { stats = m2x3 })", "normalize", "got a 2x3 matrix" },

  { "out:take_rows(m2x3, m2x3)", "take_rows", "row or a column", "2x3" },
  { "out:take_rows(m2x3, { 1, 'two' })", "take_rows", "entry 2", '"two"' },
  { "out:col(1):pick(m2x3, { 1 })", "pick", "2x3", "got 1" },
  { "out:sum_rows_by(m2x3, { 1, 1, 1 }, 2)", "sum_rows_by", "2x3", "got 3" },
  { "out:rearrange_frm(m2x3, 2)", "rearrange_frm", "3 columns", "got 2" },
  { "out:rearrange_frm(m2x3, 0)", "rearrange_frm", "got 0" },
  { "out:expand_frm(m2x3, -1)", "expand_frm", "context", "-1" },
  { "m2x3:expand_frm(2 ^ 47)", "expand_frm", "too large" },
  { "lumat.concat_rows({ m2x3, m4x5 })", "concat_rows", "2x3", "4x5" },
  { "lumat.concat_cols({ m2x3, doubles })", "concat_cols", "float and double" },
  { "lumat.concat_cols({ m2x3, 1 })", "concat_cols", "entry 2", "got 1" },
  { "lumat.concat_rows({})", "concat_rows", "empty" },
}

suite.on_each_device("a bad call", function(device)
  local opts = { dtype = "float", device = device }

  for _, row in ipairs(BAD_CALLS) do
    it("is refused: " .. row[1], function()
      local names = {
        lumat = lumat,
        out = lumat.full(2, 3, 7, opts),
        m2x3 = lumat.ones(2, 3, opts),
        m4x5 = lumat.ones(4, 5, opts),
        doubles = lumat.ones(2, 3, { dtype = "double", device = device }),
      }
      local call = assert(load(row[1], "=call", "t", names))
      suite.assert_fails(call, ("lumat.%s: "):format(row[2]), unpack(row, 3))
      suite.assert_matrix(7, names.out)
      assert.are.equal(6, names.m2x3:sum())
    end)
  end

  it("can be caught in a coroutine", function()
    local task = coroutine.create(lumat.mul)
    local succeeded, message =
      coroutine.resume(task, lumat.ones(2, 3, opts), lumat.ones(4, 5, opts))
    assert.is_false(succeeded)
    suite.assert_contains(message, "lumat.mul: inner sizes differ: 2x3 times 4x5")
  end)

  if device ~= "cpu" then
    it("is refused when it mixes devices", function()
      local here, on_cpu = lumat.ones(1, 1, opts), lumat.full(1, 1, 7, { device = "cpu" })
      -- stylua: ignore
      local calls = {
        function() return here + on_cpu end,
        function() return here * on_cpu end,
        function() on_cpu:exp(here) end,
        function() lumat.take_rows(on_cpu, here) end,
      }
      for _, call in ipairs(calls) do
        suite.assert_fails(call, device, "cpu")
      end
      suite.assert_matrix(7, on_cpu)
    end)
  end
end)
