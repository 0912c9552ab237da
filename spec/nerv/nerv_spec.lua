local lumat = require "lumat"
local nerv = require "lumat.nerv"
local suite = require "spec.support.suite"

local TOLERANCE = 1e-6

local A = { { 1, 5, 2 }, { -4, 0, 3 } }
local B = { { 2, 5, -1 }, { 1, 0, 3 } }
local FOUR_ROWS = { { 1, 2 }, { 3, 4 }, { 5, 6 }, { 7, 8 } }

local function filled(Class, rows)
  local m = Class(#rows, #rows[1])
  m.matrix:copy(lumat.matrix(rows, { dtype = "double" }))
  return m
end

local function mapped(rows, f)
  local result = {}
  for i, row in ipairs(rows) do
    result[i] = {}
    for j, value in ipairs(row) do
      result[i][j] = f(value, i, j)
    end
  end
  return result
end

local SIGMOID_OF_A = mapped(A, function(x)
  return 1 / (1 + math.exp(-x))
end)

local SOFTMAX_OF_A = mapped(A, function(x, i)
  return math.exp(x) / (math.exp(A[i][1]) + math.exp(A[i][2]) + math.exp(A[i][3]))
end)

local function describe_class(name, dtype, device)
  local Class, Host = nerv[name], nerv[name:gsub("^Cu", "M")]
  local typename = "nerv." .. name
  local a, b, out

  local function of(rows)
    return filled(Class, rows)
  end

  local function assert_holds(expected, m, tolerance)
    assert.equal(typename, m.__typename)
    assert.same({ dtype, device }, { m.matrix:dtype(), m.matrix:device() })
    suite.assert_matrix(expected, m.matrix, tolerance)
  end

  -- The call must fail under the method's name, and leave the receiver as it was.
  local function assert_refuses(m, method, arguments, reason)
    local before = m.matrix:totable()
    suite.assert_fails(function()
      m[method](m, unpack(arguments))
    end, ("%s.%s: %s"):format(typename, method, reason))
    assert.same(before, m.matrix:totable())
  end

  before_each(function()
    nerv.set_device(device)
    a, b, out = of(A), of(B), Class(2, 3)
  end)

  describe("describes itself:", function()
    it("starts as zeros of the given shape", function()
      assert.same({ 2, 3, 2 }, { out:nrow(), out:ncol(), out:dim() })
      assert_holds(0, out)
      assert_holds({ { 0, 0, 0 }, { 0, 0, 0 } }, a:create())
      suite.assert_fails(function()
        Class(2, -1)
      end, typename .. ": ncol must be")
    end)

    it("m[i] is a row that shares its elements", function()
      local row = a[1]
      assert.same({ 1, 3, 1 }, { row:nrow(), row:ncol(), row:dim() })
      assert_holds({ A[2] }, row)
      row[0], a[0][2] = 7, 8
      assert.same({ 7, 8 }, { a[1][0], a[0][2] })
      assert_holds({ { 1, 5, 8 }, { 7, 0, 3 } }, a)
    end)

    it("a matrix of one row still takes two indices", function()
      assert.equal(5, a:colsum()[0][1])
    end)

    it("get_elem and set_elem count row after row", function()
      a:set_elem(4, 9)
      assert.same({ 1, -4, 9, 3 }, { a:get_elem(0), a:get_elem(3), a[1][1], a[1]:get_elem(2) })
    end)

    it("generate passes two indices, or one on a row", function()
      out:generate(function(i, j)
        return 10 * i + j
      end)
      out[0]:generate(function(j, nothing)
        return nothing or -j - 1
      end)
      assert_holds({ { -1, -2, -3 }, { 10, 11, 12 } }, out)
    end)

    it("get_dataref_value counts the handles on the storage", function()
      out:copy_from(a)
      assert.same({ 1, 1 }, { a:get_dataref_value(), out:get_dataref_value() })
      local rows = { a[0] }
      assert.equal(2, rows[1]:get_dataref_value())
      rows[1] = nil
      collectgarbage()
      assert.equal(1, a:get_dataref_value())
    end)

    it("prints as nerv does, in the format fmt", function()
      local m = of { { 1, -0.5 }, { 2, 0 } }
      local shape = ("[%s 2 x 2]"):format(typename)
      assert.equal("1.00000000 -0.50000000 \n2.00000000 0.00000000 \n" .. shape, tostring(m))
      m.fmt = "%g;"
      assert.equal("1;-0.5;\n2;0;\n" .. shape, m:tostring())
    end)
  end)

  describe("returns a new matrix from", function()
    it("the operators", function()
      assert_holds({ { 3, 10, 1 }, { -3, 0, 6 } }, a + b)
      assert_holds({ { -1, 0, 3 }, { -5, 0, 0 } }, a - b)
      assert_holds({ { 25, 7 }, { -11, 5 } }, a * b:trans())
    end)

    it("rowsum, colsum, rowmax and trans", function()
      assert_holds({ { 8 }, { -1 } }, a:rowsum())
      assert_holds({ { -3, 5, 5 } }, a:colsum())
      assert_holds({ { 5 }, { 3 } }, a:rowmax())
      assert_holds({ { 1, -4 }, { 5, 0 }, { 2, 3 } }, a:trans())
    end)

    it("rowmax_idx", function()
      local values, indices = of({ { 9, 9, 1 }, { 1, 2, 3 } }):rowmax_idx()
      assert_holds({ { 9 }, { 3 } }, values)
      assert_holds({ { 0 }, { 2 } }, indices)
    end)

    it("colsame", function()
      assert_holds({ { 0, 2, 1 } }, a:colsame(b))
    end)

    it("decompress", function()
      assert_holds({ { 0, 0, 1 }, { 1, 0, 0 } }, of({ { 2 }, { 0 } }):decompress(3))
      assert_holds({ { 0, 1 } }, of({ { 1 } }):decompress(2))
      assert.same({ 0, 3 }, { Class(0, 1):decompress(3).matrix:shape() })
    end)

    it("the older sigmoid() and softmax()", function()
      assert_holds(SIGMOID_OF_A, a:sigmoid(), TOLERANCE)
      assert_holds(SOFTMAX_OF_A, a:softmax(), TOLERANCE)
      assert_holds(A, a)
    end)
  end)

  describe("writes the receiver with", function()
    it("add", function()
      out:add(a, b, 2, -1, "surplus")
      assert_holds({ { 0, 5, 5 }, { -9, 0, 3 } }, out)
      a:add(a, b)
      assert_holds({ { 3, 10, 1 }, { -3, 0, 6 } }, a)
    end)

    it("mul", function()
      local product = of { { 1, 2 }, { 3, 4 } }
      product:mul(a, b, 2, 10, "N", "T")
      assert_holds({ { 60, 34 }, { 8, 50 } }, product)
      product:mul(a:trans(), b:trans(), 1, 0, "t")
      assert_holds({ { 25, 7 }, { -11, 5 } }, product)
    end)

    it("the older mul, which has no factors", function()
      local product = of { { 1, 2 }, { 3, 4 } }
      product:mul(a, b, "N", "T")
      assert_holds({ { 25, 7 }, { -11, 5 } }, product)
    end)

    it("sigmoid", function()
      out:sigmoid(a)
      assert_holds(SIGMOID_OF_A, out, TOLERANCE)
    end)

    it("softmax, which returns each row's argmax", function()
      assert_holds({ { 1 }, { 2 } }, out:softmax(a))
      assert_holds(SOFTMAX_OF_A, out, TOLERANCE)
      assert_holds({ { 1 }, { 2 } }, a:softmax(a))
      assert_holds(SOFTMAX_OF_A, a, TOLERANCE)
    end)

    it("sigmoid_grad", function()
      out:sigmoid_grad(a, b)
      assert_holds({ { -2, -100, -4 }, { 0, 0, -18 } }, out)
    end)

    it("mul_elem", function()
      out:mul_elem(a, b)
      assert_holds({ { 2, 25, -2 }, { -4, 0, 9 } }, out)
    end)

    it("log_elem, which floors its input", function()
      local floor = math.log(2 ^ -126)
      out:log_elem(a)
      local expected = { { 0, math.log(5), math.log(2) }, { floor, floor, math.log(3) } }
      assert_holds(expected, out, TOLERANCE)
      assert_holds(A, a)
    end)

    it("add_row", function()
      a:add_row(b[0], 2)
      assert_holds({ { 5, 15, 0 }, { 0, 10, 1 } }, a)
    end)

    it("scale_rows_by_row and scale_rows_by_col", function()
      a:scale_rows_by_row(of { { 1, 2, 3 } })
      assert_holds({ { 1, 10, 6 }, { -4, 0, 9 } }, a)
      b:scale_rows_by_col(of { { 2 }, { 10 } })
      assert_holds({ { 4, 10, -2 }, { 10, 0, 30 } }, b)
    end)

    it("fill and clip", function()
      out[1]:fill(4, "surplus")
      assert_holds({ { 0, 0, 0 }, { 4, 4, 4 } }, out)
      a:clip(-1, 2)
      assert_holds({ { 1, 2, 2 }, { -1, 0, 2 } }, a)
    end)

    it("expand_frm and rearrange_frm", function()
      local spliced = Class(2, 6)
      spliced:expand_frm(of { { 1, 2 }, { 3, 4 } }, 1)
      assert_holds({ { 1, 2, 1, 2, 3, 4 }, { 1, 2, 3, 4, 3, 4 } }, spliced)
      spliced:rearrange_frm(spliced, 3)
      assert_holds({ { 1, 1, 3, 2, 2, 4 }, { 1, 3, 3, 2, 4, 4 } }, spliced)
    end)
  end)

  describe("copies rows with", function()
    for method, Source in pairs { copy_from = Class, copy_fromd = Class, copy_fromh = Host } do
      it(method, function()
        local m, source = Class(4, 2), filled(Source, FOUR_ROWS)
        m[method](m, source, 1, 3, 2)
        assert_holds({ { 0, 0 }, { 0, 0 }, { 3, 4 }, { 5, 6 } }, m)
        m[method](m, source, 3)
        m[method](m, source, 4, 4, 4)
        assert_holds({ { 7, 8 }, { 0, 0 }, { 3, 4 }, { 5, 6 } }, m)
        m[method](m, source)
        assert_holds(FOUR_ROWS, m)
      end)
    end

    for method, Destination in pairs { copy_tod = Class, copy_toh = Host } do
      it(method, function()
        local m, destination = of(FOUR_ROWS), Destination(4, 2)
        m[method](m, destination, 0, 2, 1)
        suite.assert_matrix({ { 0, 0 }, { 1, 2 }, { 3, 4 }, { 0, 0 } }, destination.matrix)
        m[method](m, destination)
        suite.assert_matrix(FOUR_ROWS, destination.matrix)
      end)
    end

    it("copy_from, within one matrix", function()
      local m = of(FOUR_ROWS)
      m:copy_from(m, 0, 3, 1)
      assert_holds({ { 1, 2 }, { 1, 2 }, { 3, 4 }, { 5, 6 } }, m)
    end)

    it("copy_rows_fromh_by_idx", function()
      local m, source = Class(2, 2), filled(Host, FOUR_ROWS)
      m:copy_rows_fromh_by_idx(source, filled(nerv.MMatrixInt, { { 3, 0, 2 } }))
      assert_holds({ { 7, 8 }, { 1, 2 } }, m)
      m:copy_rows_fromh_by_idx(source, of { { 3, 0, 2 } }, 1)
      assert_holds({ { 1, 2 }, { 5, 6 } }, m)
    end)

    it("new_from_host and new_to_host, which never share storage", function()
      local host = filled(Host, A)
      local there = Class.new_from_host(host)
      local back = there:new_to_host()
      assert_holds(A, there)
      there:fill(0)
      assert.same({ Host.__typename, "cpu" }, { back.__typename, back.matrix:device() })
      suite.assert_matrix(A, host.matrix)
      suite.assert_matrix(A, back.matrix)
    end)
  end)

  describe("refuses", function()
    it("indices out of range, and counts them from 0", function()
      assert_refuses(a, "get_elem", { 6 }, "no element 6 among 6")
      assert_refuses(a, "set_elem", { -1, 0 }, "no element -1 among 6")
      assert_refuses(of { { 0 }, { 3 } }, "decompress", { 3 }, "no label 3 among 3")
      assert_refuses(of { { 0.5 } }, "decompress", { 3 }, "no label 0.5 among 3")
      assert_refuses(a, "copy_rows_fromh_by_idx", { b, of { { 0, 2 } } }, "no source row 2 among 2")
      suite.assert_fails(function()
        a[2][0] = 1
      end, typename .. ".__index: no row 2 among 2")
      suite.assert_fails(function()
        a[1][3] = 1
      end, typename .. ".__newindex: no element 3 among 3")
    end)

    it("ranges that do not fit", function()
      assert_refuses(
        a,
        "copy_from",
        { b, 1, 3 },
        "source rows [1, 3) are not a range within [0, 2)"
      )
      assert_refuses(a, "copy_from", { b, 2, 1 }, "source rows [2, 1)")
      assert_refuses(a, "copy_fromd", { b, 0, 2, 1 }, "destination rows [1, 3)")
      assert_refuses(a, "copy_fromh", { b, -1 }, "src_begin must be a whole number from 0, got -1")
      assert_refuses(a, "copy_toh", { Host(2, 2) }, "the source has 3 columns")
      assert_refuses(a, "copy_rows_fromh_by_idx", { b, Class(1, 2), 1 }, "entries of idx [1, 3)")
      assert_refuses(a, "copy_rows_fromh_by_idx", { b, Class(2, 1) }, "idx must be one row")
    end)

    it("shapes that differ, even where lumat would broadcast", function()
      assert_refuses(a, "add", { a, b[0] }, "b must be 2x3, got 1x3")
      assert_refuses(a, "log_elem", { b[0] }, "a must be 2x3, got 1x3")
      assert_refuses(a, "add_row", { b }, "v must be 1x3, got 2x3")
      assert_refuses(a, "scale_rows_by_col", { b[0] }, "v must be 2x1, got 1x3")
      assert_refuses(a, "decompress", { 9 }, "the labels must be 2x1, got 2x3")
      assert_refuses(a, "mul", { a, b }, "inner sizes differ: 2x3 times 2x3")
      assert_refuses(a, "expand_frm", { b, 1 }, "the receiver is 2x3, but the result is 2x9")
    end)

    it("operands of another class", function()
      local wanted = "a must be a " .. typename .. ", got "
      assert_refuses(a, "sigmoid", { nerv.MMatrixInt(2, 3) }, wanted .. "a 2x3 nerv.MMatrixInt")
      assert_refuses(a, "softmax", { b.matrix }, wanted .. "a lumat matrix")
      assert_refuses(a, "copy_from", { A }, "src must be a nerv matrix, got a table")
      suite.assert_fails(function()
        a:softmax(nil)
      end, wanted .. "nil")
      suite.assert_fails(function()
        return 2 * a
      end, typename .. ".__mul: the left operand must be a nerv matrix, got 2")
    end)

    it("bad parameters", function()
      assert_refuses(a, "clip", { 2, 1 }, "lo must not exceed hi")
      assert_refuses(a, "rearrange_frm", { b, 2 }, "step must divide the 3 columns")
      assert_refuses(a, "generate", { 1 }, "f must be a function")
    end)

    it("an assignment to a row", function()
      suite.assert_fails(function()
        a[0] = b[0]
      end, "cannot assign to row 0")
    end)
  end)
end

suite.on_each_device("nerv", function(device)
  local prefixes = device == "cpu" and { "CuMatrix", "MMatrix" } or { "CuMatrix" }
  for _, prefix in ipairs(prefixes) do
    for _, element in ipairs { "Float", "Double" } do
      describe(prefix .. element, function()
        describe_class(prefix .. element, element:lower(), device)
      end)
    end
  end

  it("puts the Cu classes on LUMAT_DEVICE", function()
    local script = 'print(require("lumat.nerv").CuMatrixFloat(1, 1).matrix:device())'
    assert.equal(device, suite.output_of(script, { LUMAT_DEVICE = device }))
  end)
end)

suite.on_cpu("nerv", function()
  it("MMatrixInt holds and prints whole numbers", function()
    local m = nerv.MMatrixInt(1, 2)
    m[0][1] = 2 ^ 40
    assert.equal("0 1099511627776 \n[nerv.MMatrixInt 1 x 2]", tostring(m))
    suite.assert_fails(function()
      m[0][0] = 0.5
    end, "nerv.MMatrixInt.__newindex: an int matrix holds whole numbers")
  end)

  it("perm_gen shuffles 0 to n - 1, by lumat's seed", function()
    lumat.seed(1)
    local order = nerv.MMatrixInt.perm_gen(50)
    lumat.seed(1)
    assert.same(order.matrix:totable(), nerv.MMatrixInt.perm_gen(50).matrix:totable())
    assert.equal("nerv.MMatrixInt", order.__typename)
    local rows, ascending = order.matrix:totable(), lumat.arange(0, 49):totable()
    assert.not_same(ascending, rows)
    table.sort(rows[1])
    assert.same(ascending, rows)
  end)

  it("keeps Cu and host classes apart, even on one device", function()
    nerv.set_device("cpu")
    suite.assert_fails(function()
      return nerv.CuMatrixFloat(1, 1) + nerv.MMatrixFloat(1, 1)
    end, "must be a nerv.CuMatrixFloat, got a 1x1 nerv.MMatrixFloat")
  end)

  it("reports an error at the script's line", function()
    local script = "local m = ...\nm:get_elem(9)"
    local _, message = pcall(loadstring(script, "=script"), nerv.MMatrixFloat(1, 1))
    assert.matches("^script:2: nerv%.MMatrixFloat%.get_elem: ", message)
  end)

  it("passes on an error of generate's function, and writes nothing", function()
    local m, thrown = nerv.MMatrixFloat(1, 2), {}
    local _, caught = pcall(m.generate, m, function(_, j)
      return j == 0 and 1 or error(thrown)
    end)
    assert.equal(thrown, caught)
    suite.assert_matrix(0, m.matrix)
  end)

  it("refuses an unknown device", function()
    suite.assert_fails(function()
      nerv.set_device("abacus")
    end, "nerv.set_device: device must be", "abacus")
  end)

  it("opens no device for the Cu classes until one is constructed", function()
    local script = [[
      local nerv = require "lumat.nerv"
      print(nerv.MMatrixFloat(1, 1):nrow(), pcall(nerv.CuMatrixFloat, 1, 1))]]
    local output = suite.output_of(script, { LUMAT_DEVICE = "abacus" })
    suite.assert_contains(output, "1\tfalse\t", "nerv.CuMatrixFloat: device must be")
  end)
end)
