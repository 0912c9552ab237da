-- Quantized weights in every block format, beside the formats' definitions in plain Lua.
local blocks = require "spec.support.references.blocks"
local check = require "lumat.check"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local DOUBLES = { dtype = "double", device = "cpu" }

suite.on_each_device("quantized weights", function(device)
  local floats = { dtype = "float", device = device }

  before_each(function()
    lumat.seed(1)
    math.randomseed(1)
  end)

  -- `allowed` is a share of the product of the two rows' norms.
  local function assert_product(x, weight, rows, allowed)
    local a, b = x:to(DOUBLES), lumat.matrix(rows, DOUBLES)
    local bias = b:rownorm():trans() * a:rownorm():min()
    local frame = lumat.full(x:nrow() + 1, #rows + 2, 0 / 0, floats)
    local out = frame:rows(1, x:nrow()):cols(2, #rows + 1)
    out:linear(x, weight:to { device = device }, bias:to(floats))
    local errors = (out:to(DOUBLES) - lumat.linear(a, b, bias)):abs()
    local count = x:nrow() * #rows
    assert.equal(count, lumat.le(errors, allowed * a:rownorm() * b:rownorm():trans()):sum())
    assert.equal(count, lumat.eq(frame, frame):sum())
  end

  -- Whole numbers that every way of rounding the input keeps: a group has one of magnitude 127.
  local function exact_input(nrow, ncol)
    local x = ((lumat.rand(nrow, ncol + 1, floats) - 0.5) * 30):floor():cols(2, ncol + 1)
    for first = 1, ncol, 32 do
      x:cols(first, math.min(first + 1, ncol)):fill(0)
      x:col(first):fill(first % 64 == 1 and 127 or -127)
    end
    return x
  end

  for _, format in ipairs(check.sorted_keys(blocks.FORMATS)) do
    describe("in " .. format, function()
      it("restores the values that the format defines", function()
        local weight, rows = blocks.random_weight(format, 3, 531)
        weight = weight:to { device = device }
        local expected = lumat.matrix(rows, floats)
        assert.equal(format, weight:dtype())
        suite.assert_matrix(expected:totable(), weight:dequantize())
        suite.assert_matrix(expected:take_rows({ 3, 1, 3 }):totable(), weight:take_rows { 3, 1, 3 })
      end)

      it("multiplies any number of rows", function()
        local weight, rows = blocks.random_weight(format, 37, 300)
        for _, nrow in ipairs(device == "cpu" and { 1, 2, 3, 8, 17, 35 } or { 1, 3, 9 }) do
          assert_product(exact_input(nrow, 300), weight, rows, 1e-6)
          assert_product(lumat.randn(nrow, 300, floats), weight, rows, 3e-3)
        end
      end)

      it("does not overflow with the largest integers", function()
        for _, byte in ipairs { 0x00, 0x7f, 0x80, 0xff } do
          local weight, rows = blocks.random_weight(format, 2, 64, byte)
          for _, period in ipairs { 1, 2, 4, 8, 32 } do
            local x = lumat.zeros(2, 64, floats)
            for first = 1, 64, period do
              x:cols(first, math.min(first + 1, 64)):fill(3000)
            end
            x:row(2):copy(-x:row(1))
            assert_product(x, weight, rows, 2e-2)
            assert_product(x:row(2), weight, rows, 2e-2)
          end
        end
      end)
    end)
  end

  it("reads the scales of q4_k, and its nibbles in runs of 32", function()
    local weight = blocks.weight("q4_k", 1, 256, function(bytes)
      bytes[1], bytes[3] = 0x3c, 0x3c
      bytes[4], bytes[5], bytes[8], bytes[12] = 0x41, 0x02, 0x80, 0x32
      bytes[16], bytes[16 + 64] = 0x21, 0x01
    end)
    local values = weight:to({ device = device }):dequantize():take_cols { 1, 2, 33, 129, 130 }
    suite.assert_matrix({ { 1, 0, 4, -17, -35 } }, values)
  end)

  it("sums beyond the range of a half", function()
    local y =
      lumat.linear(lumat.full(1, 32, 3000, floats), lumat.quantize(lumat.ones(1, 32, floats)))
    suite.assert_matrix(96000, y, 2 ^ -11)
  end)

  for format, steps in pairs { q8 = 127, q4 = 8 } do
    describe("made in " .. format, function()
      it("are within a step of the values, and do not change again", function()
        for _, size in ipairs { 1e-5, 1, 1e4 } do
          local values = lumat.randn(5, 71, floats):cols(2, 71) * size
          local restored = lumat.quantize(values, format):dequantize()
          -- In q4 the side opposite a block's extreme has one step fewer.
          local step = values:abs():max() / steps + 2 ^ -24
          assert.is_true((restored - values):abs():max() <= step * (steps == 8 and 1.05 or 0.51))
          assert.is_true((restored - values):abs():mean() <= step / 4)
          if size >= 1 then
            suite.assert_matrix(restored:totable(), lumat.quantize(restored, format):dequantize())
          end
        end
      end)

      it("refuse magnitudes that no scale can hold", function()
        for _, value in ipairs { -1e7, 2 ^ -30 } do
          suite.assert_fails(function()
            lumat.quantize(lumat.full(2, 3, value, floats), format)
          end, "largest magnitude", "from 1e-06 to " .. 65504 * steps)
        end
      end)

      it("keep NaN and infinity to their row and column", function()
        local values = lumat.randn(35, 40, floats):set(9, 1, 0 / 0):set(11, 40, math.huge)
        for _, nrow in ipairs { 2, 18 } do
          local x = lumat.randn(nrow, 40, floats):set(2, 40, nrow == 2 and 0 / 0 or math.huge)
          local y = lumat.linear(x, lumat.quantize(values, format))
          assert.equal((nrow - 1) * 33, lumat.lt(y:abs(), math.huge):sum())
        end
      end)
    end)
  end

  it("give products within 1.2% in q8, for inputs of any size", function()
    local values = lumat.randn(48, 384, floats)
    for _, size in ipairs { 1e-25, 1, 1e25 } do
      local x = lumat.randn(5, 384, floats) * size
      local exact = lumat.linear(x:to(DOUBLES), values:to(DOUBLES))
      local found = lumat.linear(x, lumat.quantize(values)):to(DOUBLES)
      assert.is_true((found - exact):norm() <= 0.012 * exact:norm())
    end
    suite.assert_matrix(0, lumat.linear(lumat.zeros(2, 384, floats), lumat.quantize(values)))
  end)

  it("have views of rows, and are joined without rounding again", function()
    local weight = blocks.random_weight("q5_0", 5, 40):to { device = device }
    local joined = lumat.concat_rows { weight:rows(4), weight:rows(1, 2) }
    assert.equal("4x40 q5_0 weight on " .. device, tostring(joined))
    suite.assert_matrix(weight:take_rows({ 4, 5, 1, 2 }):totable(), joined:dequantize())
    local x = lumat.randn(1, 40, floats)
    local expected = lumat.linear(x, weight):cols(2, 4)
    suite.assert_matrix(expected:totable(), lumat.linear(x, weight:rows(2, 4)))
  end)

  it("name what is wrong", function()
    local values = lumat.ones(2, 40, floats)
    local weight = lumat.quantize(values)
    -- stylua: ignore
    for words, action in pairs {
      ['makes only "q8" and "q4"'] = function() lumat.quantize(values, "q6_k") end,
      ['got "q3"'] = function() lumat.quantize(values, "q3") end,
      ["entry 2 is a 2x40 q4 weight"] =
        function() lumat.concat_rows { weight, lumat.quantize(values, "q4") } end,
      ["got a 2x40 matrix"] = function() lumat.concat_rows { weight, values } end,
      ["index 3 at position 1 is outside"] = function() weight:take_rows { 3 } end,
    } do
      suite.assert_fails(action, words)
    end
  end)
end)
