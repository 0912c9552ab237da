local big_endian = require("spec.support.bytes").big_endian
local gzipped = require("spec.io.packing").gzip
local lumat = require "lumat"
local suite = require "spec.support.suite"

local ELEMENT_TYPES = {
  { code = 0x08, ctype = "uint8_t", dtype = "int", values = { 0, 1, 128, 255 } },
  { code = 0x09, ctype = "int8_t", dtype = "int", values = { 0, 1, -128, 127 } },
  { code = 0x0B, ctype = "int16_t", dtype = "int", values = { 0, 258, -32768, 32767 } },
  { code = 0x0C, ctype = "int32_t", dtype = "int", values = { 0, 66051, -2 ^ 31, 2 ^ 31 - 1 } },
  { code = 0x0D, ctype = "float", dtype = "float", values = { 0, 0.1, -math.huge, 0 / 0 } },
  { code = 0x0E, ctype = "double", dtype = "double", values = { 0, 0.1, -1e300, 0 / 0 } },
}

local function header(code, sizes)
  return string.char(0, 0, code, #sizes) .. big_endian("uint32_t", sizes)
end

-- Loads the content from a temporary file whose name ends in `suffix`.
local function loaded(content, opts, suffix)
  local reserved = os.tmpname()
  local path = reserved .. (suffix or ".idx")
  suite.write_file(path, content)
  local succeeded, result = pcall(lumat.load, path, opts)
  os.remove(path)
  os.remove(reserved)
  return succeeded and result or error(result, 0)
end

local SIX_BYTES = header(0x08, { 2, 3 }) .. "\1\2\3\4\5\6"
local SIX_VALUES = { { 1, 2, 3 }, { 4, 5, 6 } }

suite.on_each_device("an IDX file", function(device)
  it("loads in the dtype and on the device asked for", function()
    local m = loaded(SIX_BYTES, { dtype = "double", device = device })
    assert.are.same({ "double", device }, { m:dtype(), m:device() })
    suite.assert_matrix(SIX_VALUES, m)
  end)
end)

suite.on_cpu("an IDX file", function()
  for _, element in ipairs(ELEMENT_TYPES) do
    it(("of %s loads as %s, plain or gzipped"):format(element.ctype, element.dtype), function()
      local content = header(element.code, { 4 }) .. big_endian(element.ctype, element.values)
      for _, m in ipairs({ loaded(content), loaded(gzipped(content), nil, "-idx1-ubyte.gz") }) do
        assert.are.equal(element.dtype, m:dtype())
        suite.assert_matrix({ element.values }, m)
      end
    end)
  end

  it("keeps its first dimension as the rows and flattens the rest", function()
    suite.assert_matrix({ { 7 } }, loaded(header(0x08, {}) .. "\7"))
    suite.assert_matrix(SIX_VALUES, loaded(header(0x08, { 2, 1, 3 }) .. "\1\2\3\4\5\6"))
    assert.are.same({ 0, 6 }, { loaded(header(0x08, { 0, 2, 3 })):shape() })
  end)

  it("may be longer than the reader's buffer", function()
    local m = loaded(gzipped(header(0x08, { 100000, 3 }) .. ("\1\2\3"):rep(100000)))
    suite.assert_matrix({ { 1e5, 2e5, 3e5 } }, m:to({ dtype = "double" }):colsum())
  end)

  it("needs opts.format if its name says nothing", function()
    suite.assert_matrix(SIX_VALUES, loaded(SIX_BYTES, { format = "idx" }, ".bin"))
    suite.assert_fails(function()
      loaded(SIX_BYTES, nil, ".bin")
    end, "lumat.load", "opts.format")
  end)

  it("is refused when cut short anywhere", function()
    for _, content in ipairs({ SIX_BYTES, gzipped(SIX_BYTES) }) do
      for length = 0, #content - 1 do
        suite.assert_fails(function()
          loaded(content:sub(1, length))
        end, "lumat.load", ".idx: ")
      end
    end
  end)

  it("is refused when its header is wrong, before memory is taken for it", function()
    local largest = 2 ^ 32 - 1
    local faults = {
      { "too short", header(0x0E, { 2 ^ 20, 2 ^ 20 }) .. "\1" },
      { "too large", header(0x08, { 2, largest, largest, largest }) },
      { "more data", SIX_BYTES .. "\7" },
      { "no element type 10", header(0x0A, { 1 }) .. "\1" },
      { "not an IDX file", "1,2,3\n" },
    }
    for _, fault in ipairs(faults) do
      for _, content in ipairs({ fault[2], gzipped(fault[2]) }) do
        suite.assert_fails(function()
          loaded(content)
        end, "lumat.load", fault[1])
      end
    end
  end)

  it("is named when it is missing", function()
    suite.assert_fails(function()
      lumat.load("no/such/file.idx")
    end, "lumat.load", "no/such/file.idx", "No such file")
  end)
end)
