local lumat = require "lumat"
local suite = require "spec.support.suite"

local function description(matrix)
  return { matrix:nrow(), matrix:ncol(), matrix:dtype(), matrix:device() }
end

suite.on_each_device("constructors", function(device)
  for _, dtype in ipairs({ "float", "double", "int" }) do
    local opts = { dtype = dtype, device = device }

    it("make " .. dtype .. " matrices of lists", function()
      local m = lumat.matrix({ { 1, 2, 3 }, { 4, 5, -6 } }, opts)
      assert.are.same({ 2, 3, dtype, device }, description(m))
      assert.are.same({ 2, 3 }, { m:shape() })
      assert.are.same({ { 1, 2, 3 }, { 4, 5, -6 } }, m:totable())
      assert.are.same({ { 1, 2 } }, lumat.matrix({ 1, 2 }, opts):totable())
      assert.are.same({ 0, 0 }, { lumat.matrix({}, opts):shape() })
      assert.are.same({ {}, {} }, lumat.matrix({ {}, {} }, opts):totable())
    end)

    it("make " .. dtype .. " matrices of one value", function()
      for _, shape in ipairs({ { 2, 3 }, { 0, 3 }, { 3, 0 }, { 65537, 1 } }) do
        local nrow, ncol = unpack(shape)
        local filled = {
          [0] = lumat.zeros(nrow, ncol, opts),
          lumat.ones(nrow, ncol, opts),
          lumat.full(nrow, ncol, 2, opts),
        }
        for value, m in pairs(filled) do
          assert.are.same({ nrow, ncol, dtype, device }, description(m))
          suite.assert_matrix(value, m)
        end
        assert.are.same({ nrow, ncol, dtype, device }, description(lumat.empty(nrow, ncol, opts)))
      end
    end)

    it("make " .. dtype .. " identities and ranges", function()
      suite.assert_matrix({ { 1, 0, 0 }, { 0, 1, 0 }, { 0, 0, 1 } }, lumat.eye(3, opts))
      suite.assert_matrix({ { -1, 0, 1, 2 } }, lumat.arange(-1, 2, opts))
      suite.assert_matrix({ { 69999, 70000 } }, lumat.arange(1, 70000, opts):cols(69999, 70000))
      assert.are.same({ 0, 0, dtype, device }, description(lumat.eye(0, opts)))
      assert.are.same({ 1, 0, dtype, device }, description(lumat.arange(3, 1, opts)))
    end)

    it("create and clone " .. dtype .. " matrices with storage of their own", function()
      local view = lumat.matrix({ { 1, 2, 3 }, { 4, 5, 6 } }, opts):cols(2, 3)
      local clone, created = view:clone(), view:create():fill(9)
      view:fill(0)
      suite.assert_matrix({ { 2, 3 }, { 5, 6 } }, clone)
      suite.assert_matrix(9, created)
      assert.are.same(description(view), description(clone))
      assert.are.same(description(view), description(created))
    end)
  end
end)

suite.on_cpu("constructors", function()
  it("refuse bad arguments", function()
    local bad_calls = {
      { "matrix", { { { 1, 2 }, { 3 } } }, "row 2 has 1 values, but row 1 has 2" },
      { "matrix", { { { 1, "x" } } }, 'entry 2 of row 1 must be a number, got "x"' },
      { "matrix", { { { 1 }, 2 } }, "row 2 must be a list, got 2" },
      { "matrix", { { 1, name = 2 } }, '"name"' },
      { "matrix", { { 1.5 }, { dtype = "int" } }, "whole number, got 1.5" },
      { "matrix", { 3 }, "must be a list, got 3" },
      { "zeros", { -1, 2 }, "got -1" },
      { "zeros", { 2, 1.5 }, "got 1.5" },
      { "zeros", { 2, 0 / 0 }, "got nan" },
      { "zeros", { 2 }, "got nil" },
      { "zeros", { 2 ^ 40, 2 ^ 40 }, "too large" },
      { "zeros", { 2, 2, {}, 4 }, "too many, starting with 4" },
      { "zeros", { 2, 2, "double" }, 'table of options, got "double"' },
      { "zeros", { 2, 2, { type = "double" } }, 'unknown option "type"' },
      { "zeros", { 2, 2, { dtype = "complex" } }, '"complex"' },
      { "zeros", { 2, 2, { device = "gpu" } }, '"gpu"' },
      { "zeros", { 2, 2, { device = "cuda:-1" } }, '"cuda:-1"' },
      { "zeros", { 2, 2, { device = "cuda:999" } }, '"cuda:999"' },
      { "full", { 2, 2, 0.5, { dtype = "int" } }, "0.5" },
      { "rand", { 2, 2, { dtype = "int" } }, '"int"' },
      { "arange", { 1, math.huge }, "inf" },
    }
    for _, row in ipairs(bad_calls) do
      local name, arguments, text = unpack(row)
      suite.assert_fails(function()
        lumat[name](unpack(arguments))
      end, "lumat." .. name, text)
    end
  end)

  it("make what is_matrix recognizes", function()
    assert.is_true(lumat.is_matrix(lumat.eye(1)))
    for _, other in ipairs({ 1, "m", {}, io.stdout, lumat.stats(1), lumat.eye(1)[1] }) do
      assert.is_false(lumat.is_matrix(other))
    end
    assert.is_false(lumat.is_matrix(nil))
  end)
end)
