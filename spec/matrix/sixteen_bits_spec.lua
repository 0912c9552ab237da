local Folder = require "spec.support.folder"
local ffi = require "ffi"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local FRACTION_BITS = { half = 10, bfloat16 = 7 }

-- By IEEE 754's definition. With `is_unbounded`, the code of infinity is the next power of two.
local function value_of(code, fraction_bits, is_unbounded)
  local sign, exponents = code >= 2 ^ 15 and -1 or 1, 2 ^ (15 - fraction_bits)
  local exponent = math.floor(code % 2 ^ 15 / 2 ^ fraction_bits)
  local fraction = code % 2 ^ fraction_bits / 2 ^ fraction_bits
  if exponent == exponents - 1 and not is_unbounded then
    return fraction == 0 and sign * math.huge or 0 / 0
  end
  local significand = exponent == 0 and fraction or 1 + fraction
  return sign * math.ldexp(significand, math.max(exponent, 1) - exponents / 2 + 1)
end

local function every_code(dtype)
  local row = lumat.empty(1, 2 ^ 16, { dtype = dtype, device = "cpu" })
  local codes = row:data()
  for code = 0, 2 ^ 16 - 1 do
    codes[code] = code
  end
  return row
end

for dtype, fraction_bits in pairs(FRACTION_BITS) do
  suite.on_each_device(dtype, function(device)
    local opts, floats = { dtype = dtype, device = device }, { dtype = "float", device = device }

    it("widens each of its 65,536 values exactly", function()
      local stored = every_code(dtype):to(opts)
      for _, wide in ipairs { "float", "double" } do
        local values = stored:to({ dtype = wide }):totable()[1]
        for code = 0, 2 ^ 16 - 1 do
          local value, wanted = values[code + 1], value_of(code, fraction_bits)
          if
            not (value == wanted and 1 / value == 1 / wanted or value ~= value and wanted ~= wanted)
          then
            error(("the code %x gives %s, not %s"):format(code, value, wanted))
          end
        end
      end
    end)

    for wide, nudge in pairs { float = 2 ^ -12, double = 2 ^ -40 } do
      it(("rounds a %s to the nearest, and at a tie to even"):format(wide), function()
        local infinity = 2 ^ 15 - 2 ^ fraction_bits
        local inputs, codes = {}, {}
        for code = 0, infinity - 1 do
          local low = value_of(code, fraction_bits)
          local gap = value_of(code + 1, fraction_bits, true) - low
          local sign = code % 3 == 0 and -1 or 1
          for k, offset in ipairs { 0, 0.5 - nudge, 0.5, 0.5 + nudge } do
            inputs[#inputs + 1] = sign * (low + offset * gap)
            local rounds_up = k == 4 or k == 3 and code % 2 == 1
            codes[#inputs] = code + (rounds_up and 1 or 0) + (sign < 0 and 2 ^ 15 or 0)
          end
        end
        local result = lumat.matrix(inputs, { dtype = wide, device = device }):to(opts)
        local found = result:to({ device = "cpu" }):data()
        for k, code in ipairs(codes) do
          if found[k - 1] ~= code then
            error(("%a gives the code %x, not %x"):format(inputs[k], found[k - 1], code))
          end
        end
      end)
    end

    it("overflows to infinity, and keeps every NaN", function()
      local doubles = lumat.matrix(
        { 1e300, -1 / 0, 0 / 0, -1e-300 },
        { dtype = "double", device = device }
      )
      suite.assert_matrix({ { 1 / 0, -1 / 0, 0 / 0, 0 } }, doubles:to(opts):to(floats))
      local bits = ffi.new("uint32_t[3]", 0x7f800001, 0xffffffff, 0x7f7fffff)
      local odd = lumat.wrap(ffi.cast("float*", bits), 1, 3, { owner = bits }):to(floats)
      assert.equal("nan", tostring(odd[1][2])) -- whose bits LuaJIT could take for another type
      suite.assert_matrix({ { 0 / 0, 0 / 0, 1 / 0 } }, odd:to(opts):to(floats))
    end)

    it("is made, read, viewed and joined like any matrix", function()
      local m = lumat.matrix({ { 1, 2.5, -3 }, { 4, 5, 6 } }, opts)
      assert.equal(dtype, m:dtype())
      m:col(3):fill(0.25)
      m[2][1] = 7
      assert.are.same({ { 1, 2.5, 0.25 }, { 7, 5, 0.25 } }, m:totable())
      assert.equal(2.5, m[1][2])
      suite.assert_contains(tostring(m), dtype, "0.25")
      local joined =
        lumat.concat_rows { m:cols(2, 3):clone():reshape(1, 4), lumat.arange(1, 4, opts) }
      assert.are.same({ { 2.5, 0.25, 5, 0.25 }, { 1, 2, 3, 4 } }, joined:totable())
      assert.are.same({ { 1, 2, 0 } }, m:row(1):to({ dtype = "int" }):totable())
    end)

    it("gives floats from take_rows", function()
      local rows = lumat.matrix({ { 1, 2, 3 }, { 4, 5, 6 } }, opts):cols(2, 3):take_rows { 2, 2, 1 }
      assert.equal("float", rows:dtype())
      suite.assert_matrix({ { 5, 6 }, { 5, 6 }, { 2, 3 } }, rows)
    end)

    it("refuses all other arithmetic, and says how to convert", function()
      local m = lumat.ones(2, 2, opts)
      -- stylua: ignore
      for _, action in ipairs {
        m.exp, m.rowsum, m.softmax, m.trans, m.rowsort, m.normalize,
        function() return m + 1 end, function() return m * m end,
        function() return lumat.eq(m, m) end,
        function() return lumat.linear(m, m) end, function() return m:take_rows(m:row(1)) end,
      } do
        suite.assert_fails(function() action(m) end, "m:to{dtype")
      end
    end)

    local folder = Folder.new()

    it("keeps its bits in a file, which loads as float unless asked otherwise", function()
      local row = every_code(dtype):cols(1, 2 ^ 15 - 2 ^ fraction_bits + 1):to(opts)
      for _, name in ipairs { "w.npy", "w.npz", "w.safetensors", "w.csv", "w.ark" } do
        local path, is_single = folder:path(name), name:find("npy") or name:find("csv")
        local function load(load_opts)
          local loaded = lumat.load(path, load_opts)
          return is_single and loaded or loaded.w
        end
        lumat.save(path, is_single and row or { w = row })
        assert.equal(name == "w.csv" and "double" or "float", load():dtype())
        assert.equal(dtype, load(opts):dtype())
        assert.equal(0, lumat.ne(load(opts):to(floats), row:to(floats)):sum())
      end
      local file = lumat.open(folder:path("w.safetensors"))
      assert.equal(dtype, file:dtype("w"))
      file:close()
    end)
  end)
end

suite.on_cpu("bfloat16", function()
  it("rounds 3.14 up, and the tie 1.00390625 down", function()
    local rounded = lumat.matrix({ 3.14, 1.00390625 }):to { dtype = "bfloat16" }
    assert.are.same({ { 3.140625, 1 } }, rounded:totable())
  end)
end)
