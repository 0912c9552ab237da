-- Tracing a kernel's function, and the errors of tracing and of calls.
local internal = require("lumat.core").internal
local lumat = require "lumat"
local suite = require "spec.support.suite"

local fn = lumat.fn
local CPU = { device = "cpu" }

-- stylua: ignore start

suite.on_cpu("tracing", function()
  local x = lumat.matrix({ 1, 2, 3 }, CPU)

  local function assert_refused(f, ...)
    suite.assert_fails(function() lumat.kernel(f) end, "tracing_spec.lua", ...)
  end

  it("runs the function once, which freezes its upvalues", function()
    local calls, factor = 0, 2
    local scaled = lumat.kernel(function(a) calls = calls + 1 return a * factor end)
    factor = 5
    suite.assert_matrix({ { 2, 4, 6 } }, scaled(x))
    suite.assert_matrix(12, scaled:allsum(x))
    assert.equal(1, calls)
  end)

  it("takes an argument or a number as the result", function()
    suite.assert_matrix({ { 1, 2, 3 } }, lumat.kernel(function(_, b) return b end)(0, x))
    suite.assert_matrix({ { 7, 7, 7 } }, lumat.kernel(function(_) return 7 end)(x))
    suite.assert_matrix({ { 9 } }, lumat.kernel(function(_, b) return fn.sqrt(b) end):rowsum(x, 9))
  end)

  it("takes in another kernel", function()
    local difference = lumat.kernel(function(a, b) return a - b end)
    local nested = lumat.kernel(function(a) return difference(10, a) * difference(a, 1) end)
    suite.assert_matrix({ { 0, 8, 14 } }, nested(x))
  end)

  it("counts a repeated expression once, and an unused one not at all", function()
    local kernel = lumat.kernel(function(a)
      local total = 0
      for k = 1, 900 do
        local _ = fn.exp(a + k)
        total = total + (a * a + 1)
      end
      return total
    end)
    suite.assert_matrix({ { 1800, 4500, 9000 } }, kernel(x))
  end)

  it("keeps hundreds of values alive at once", function()
    local kernel = lumat.kernel(function(a)
      local terms, total = {}, 0
      for k = 1, 400 do terms[k] = a * k end
      for k = 400, 1, -1 do total = total + terms[k] end
      return total
    end)
    suite.assert_matrix({ { 80200, 160400, 240600 } }, kernel(x))
  end)

  it("does not read an input of fn.add whose factor is 0", function()
    local kernel = lumat.kernel(function(a, b) return fn.add(a, b, 0, 2) + fn.add(b, b) end)
    suite.assert_matrix({ { 4, 8, 12 } }, kernel(0 / 0, x))
  end)

  it("has every elementwise operation in lumat.fn", function()
    local table_text, count = suite.read_file("kernels/common/elementwise/formula_table.h"), 0
    for name in table_text:gmatch("X%(([%w_]+),[^\n]*lua%)") do
      count = count + 1
      assert.is_function(fn[name], name)
    end
    assert.is_true(count > 20)
  end)

  it("refuses Lua's comparisons, and points to the remedy", function()
    for _, compare in ipairs {
      function(a) return a < 0 end, function(a) return 0 < a end, function(a, b) return a >= b end,
      function(a) return a == 0 end, function(a, b) return a ~= b end,
    } do
      assert_refused(compare, "lumat.kernel: ", "fn.lt", "fn.where")
    end
    assert_refused(function(a) return fn.gt(a, 0) and a or 0 end, "fn.gt is not used", "fn.where")
    assert_refused(function(a) if fn.eq(a, 0) then return 1 end end, "fn.eq is not used")
  end)

  it("refuses what is no element", function()
    local foreign
    lumat.kernel(function(a) foreign = a return a end)
    assert_refused(function(a) return a + foreign end, "another kernel")
    assert_refused(function(a) return a * x end, "got a 1x3 matrix; pass it to the kernel")
    assert_refused(function(a) return a:exp() end, 'has no "exp"; use lumat.fn')
    assert_refused(function(a) return fn.maximum(a) end, "lumat.fn.maximum: b must be", "got nil")
    assert_refused(function(a) return fn.exp(a, 2) end, "lumat.fn.exp: too many arguments")
    assert_refused(function(a) return fn.clamp(a, 2, 1) end, "lo must not exceed hi")
    assert_refused(function(a) return a ^ math.huge end, "p must be finite")
    assert_refused(function(_) end, "the result of f must be", "got nil")
    assert_refused(function(a) return a, a end, "must return one value, got 2")
    assert_refused("a + b", "f must be a function")
  end)

  it("stops at its limits", function()
    assert_refused(function() return 1 end, "from 1 to 16, got 0")
    assert_refused(function(...) return ... end, "say how many")
    suite.assert_fails(function() lumat.kernel(fn.exp, 17) end, "count must be", "from 1 to 16")
    assert_refused(function(a)
      for _ = 1, math.huge do a = a + 1 end
    end, "at most 1000 operations")
    assert_refused(function(a)
      local total = a
      for k = 1, 501 do total = total + a * k end
      return total
    end, "at most 1000 operations")
  end)
end)

suite.on_cpu("a call of a kernel", function()
  local sum = lumat.kernel(function(a, b) return a + b end)
  local x = lumat.ones(2, 3, CPU)

  it("names what is wrong with it, and leaves out untouched", function()
    local freed = x:clone()
    freed:free()
    for expected, call in pairs {
      ["lumat.kernel: the kernel takes 2 arguments, got 1"] = function() sum(x) end,
      ["lumat.kernel:rowsum: the kernel takes 2 arguments"] = function() sum:rowsum(x, 1, 2) end,
      ['argument 2 must be a matrix or a number, got "1"'] = function() sum(x, "1") end,
      ["argument 1 must be a matrix or a number, got a matrix that"] = function() sum(freed, x) end,
      ["at least one input must be a matrix"] = function() sum:into(x, 1, 2) end,
      ["shapes do not broadcast: 2x3 and 3x2"] = function() sum:into(x, x, x:trans()) end,
      ["dtypes differ: float and double"] = function() sum(x, x:to { dtype = "double" }) end,
      ["got an int one"] = function() sum:colsum(x:to { dtype = "int" }, 1) end,
      ["out is 2x3, but the result is 1x3"] = function() sum:into(x, x:row(1), 1) end,
      ["out must be a matrix, got 1"] = function() sum:into(1, x, x) end,
      ["call methods with a colon"] = function() sum.allsum(x, x) end,
    } do
      suite.assert_fails(call, "tracing_spec.lua", expected)
    end
    suite.assert_matrix(1, x)
  end)

  it("cannot run a program that is ill-formed", function()
    for expected, parts in pairs {
      ["1 to 17 inputs"] = { 18, {}, { { "exp", 1 } } },
      ["needs a step"] = { 1, { 2 }, {} },
      ['no formula "system"'] = { 1, {}, { { "system", 1 } } },
      ["plus takes 2 operands, got 5"] = { 1, {}, { { "plus", 1, 1, 1, 1, 1 } } },
      ["not yet made"] = { 1, {}, { { "exp", 2 } } },
      ["must be a whole number from 1"] = { 1, {}, { { "exp", 0 } } },
    } do
      suite.assert_fails(function() internal.program(unpack(parts)) end, expected)
    end
    suite.assert_fails(function() sum.rowsum({ x }, x, x) end, "must be a kernel")
  end)
end)

-- stylua: ignore end
