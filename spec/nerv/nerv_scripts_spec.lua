-- What nerv's scripts rely on, beyond the matrices' methods.
local lumat = require "lumat"
local nerv = require "lumat.nerv"
local suite = require "spec.support.suite"

suite.on_each_device("a nerv script", function(device)
  local Class = nerv.CuMatrixFloat

  local function of(rows)
    return Class.wrap(lumat.matrix(rows, { device = device }))
  end

  before_each(function()
    nerv.set_device(device)
  end)

  after_each(function()
    nerv.set_early_indexing(false)
    nerv.Matrix.side, nerv.Matrix.__tostring__ = nil, nil
    nerv.CuMatrix.side, nerv.CuMatrix.__add__, nerv.MMatrix.rowsum = nil, nil, nil
  end)

  it("adds methods and operators to the base classes, or replaces them there", function()
    local cu, host = of { { 1, 2 } }, nerv.MMatrixInt(1, 1)
    function nerv.Matrix.side()
      return "any"
    end
    assert.same({ "any", "any" }, { cu:side(), host:side() })
    function nerv.CuMatrix:side()
      return self.__typename
    end
    nerv.MMatrix.rowsum, nerv.Matrix.__tostring__ = nerv.Matrix.ncol, nerv.Matrix.side
    nerv.CuMatrix.__add__ = nerv.Matrix.colsame
    assert.same({ "nerv.CuMatrixFloat", "any" }, { cu[0]:side(), host:side() })
    assert.same({ 3, 1 }, { cu:rowsum()[0][0], host:rowsum() })
    assert.same({ "any", 1 }, { tostring(cu), (cu + cu)[0][1] })
  end)

  it("wraps a lumat matrix of the class's placement, and shares its storage", function()
    local matrix = lumat.zeros(2, 3, { device = device })
    Class.wrap(matrix:cols(2, 3))[1][0] = 7
    suite.assert_matrix({ { 0, 0, 0 }, { 0, 7, 0 } }, matrix)
    suite.assert_fails(function()
      nerv.CuMatrixDouble.wrap(matrix)
    end, "nerv.CuMatrixDouble.wrap: matrix must be double on ", "matrix:to(nerv.CuMatrixDouble.")
  end)

  it("reads, while it generates, the elements that it has made", function()
    local m = of { { 1, 0, 0, 0 }, { 3, 0, 0, 0 } }
    m:generate(function(i, j)
      return j == 0 and m[i][0] or 2 * m[i][j - 1]
    end)
    suite.assert_matrix({ { 1, 2, 4, 8 }, { 3, 6, 12, 24 } }, m.matrix)
    m[1]:generate(function(j)
      return j == 3 and m:rowsum()[1][0] or 1
    end)
    suite.assert_fails(function()
      m:generate(function(i)
        return i == 0 and m[0][0] + 1 or error("no more")
      end)
    end, "no more")
    suite.assert_matrix({ { 1, 2, 4, 8 }, { 1, 1, 1, 27 } }, m.matrix)
  end)

  it("gives strings for numbers, fractions for integers and words for flags", function()
    local m = Class(7 / 2, "2")
    m:fill("1")
    m[0][0], m[5 / 2]["1"] = "1.5", 4
    m:set_elem(3.9, "2")
    m:add(m, m, "0.5", "1.5")
    m:add_row(m[1], "-1")
    m:clip("-9", "3")
    m:copy_from(m, 0.5, "1", 1.5)
    suite.assert_matrix({ { 1, -2 }, { 1, -2 }, { 0, 3 } }, m.matrix)
    local product = Class(2, 2)
    product:mul(m, m, "2", 0, "Trans", "No")
    suite.assert_matrix({ { 4, -8 }, { -8, 34 } }, product.matrix)
    suite.assert_fails(function()
      m[0][0] = "one"
    end, '"one"')
  end)

  it("of early nerv calls scale_rows_by_row scale_row", function()
    local m = of { { 1, 2 }, { 3, 4 } }
    m:scale_row(of { { 10, -1 } })
    suite.assert_matrix({ { 10, -2 }, { 30, -4 } }, m.matrix)
  end)

  it("gets no indices that a float would round", function()
    suite.assert_fails(function()
      Class(0, 2 ^ 24 + 2):rowmax_idx()
    end, "a float cannot hold each of 16777218 indices")
  end)

  it("of early nerv indexes a matrix of one row with one number", function()
    nerv.set_early_indexing(true)
    local m = of { { 1, 2 }, { 3, 4 } }
    local sums = m:colsum()
    sums[1] = 9
    assert.same({ 4, 9, 3 }, { sums[0], sums[1], m[1][0] })
    sums:generate(function(j)
      return j + 5
    end)
    suite.assert_matrix({ { 5, 6 } }, sums.matrix)
  end)
end)

suite.on_cpu("a nerv script", function()
  it("prints the calls and seconds since it cleared the profile", function()
    local output = suite.output_of([[
      local nerv = require "lumat.nerv"
      local m = nerv.MMatrixFloat(200, 200)
      m:rowsum()
      nerv.CuMatrix.clear_profile()
      m:add(m * m, m)
      m:add(m, m)
      nerv.CuMatrix.print_profile()]])
    assert.matches("seconds\n__mul +1 +%d+%.%d*[1-9]%d*\nadd +2 +[%d.]+$", output)
  end)
end)
