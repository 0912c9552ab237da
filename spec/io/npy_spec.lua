local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local SIX = { 1, 2, 3, 4, 5, 6 }
local ROWS = { { 1, 2, 3 }, { 4, 5, 6 } }
local FLOATS = bytes.of("float", SIX)

suite.on_cpu(".npy", function()
  local folder = Folder.new()

  for code, expected in pairs {
    f4 = { "float", "float" },
    f8 = { "double", "double" },
    i1 = { "int8_t", "int" },
    i2 = { "int16_t", "int" },
    i4 = { "int32_t", "int" },
    i8 = { "int64_t", "int" },
    u1 = { "uint8_t", "int" },
    u2 = { "uint16_t", "int" },
    u4 = { "uint32_t", "int" },
    u8 = { "uint64_t", "int" },
  } do
    it("loads " .. code .. " in either byte order", function()
      for mark, encode in pairs { ["<"] = bytes.of, [">"] = bytes.big_endian } do
        local m = folder:load("a.npy", bytes.npy(mark .. code, "(2, 3)", encode(expected[1], SIX)))
        assert.equal(expected[2], m:dtype())
        suite.assert_matrix(ROWS, m)
      end
    end)
  end

  it("loads halves, with subnormals and infinities", function()
    local halves = bytes.of("uint16_t", { 0x3C00, 0xC100, 0x0001, 0x7BFF, 0xFC00, 0x7E00 })
    local m = folder:load("a.npy", bytes.npy("<f2", "(6,)", halves))
    assert.equal("float", m:dtype())
    suite.assert_matrix({ { 1, -2.5, 2 ^ -24, 65504, -math.huge, 0 / 0 } }, m)
  end)

  it("loads booleans as 0 and 1, and a scalar as 1x1", function()
    suite.assert_matrix({ { 0, 1, 1 } }, folder:load("a.npy", bytes.npy("|b1", "(3,)", "\0\1\7")))
    suite.assert_matrix({ { -1 } }, folder:load("a.npy", bytes.npy("|i1", "()", "\255")))
  end)

  it("loads a column-major array as NumPy shows it", function()
    local m = folder:load("a.npy", bytes.npy("<f4", "(2, 3)", FLOATS, true))
    suite.assert_matrix({ { 1, 3, 5 }, { 2, 4, 6 } }, m)
    m = folder:load("a.npy", bytes.npy("<f4", "(1, 2, 3)", FLOATS, true))
    suite.assert_matrix({ { 1, 3, 5, 2, 4, 6 } }, m)
  end)

  it("loads versions 2 and 3, and the headers of Python 2", function()
    local header = [[{"shape":(2L,3L) , u'fortran_order':False,'descr':'<f4'}]]
    for version = 1, 3 do
      suite.assert_matrix(
        ROWS,
        folder:load("a.npy", bytes.npy_with_header(header, FLOATS, version))
      )
    end
  end)

  it("takes no time over many rows without columns", function()
    local m = folder:load("a.npy", bytes.npy("<f4", "(1000000000000, 0)", "", true))
    assert.same({ 1e12, 0 }, { m:shape() })
    for _, name in ipairs { "b.npy", "b.csv" } do
      lumat.save(folder:path(name), m)
      assert.equal(0, lumat.load(folder:path(name)):ncol())
    end
  end)

  it("refuses an unsigned value beyond int, unless a real dtype is asked for", function()
    local file = bytes.npy("<u8", "(1,)", ("\255"):rep(8))
    folder:assert_refused("a.npy", file, "18446744073709551615 does not fit an int")
    suite.assert_matrix({ { 2 ^ 64 } }, folder:load("a.npy", file, { dtype = "double" }))
  end)

  for cause, file in pairs {
    ["not an .npy file"] = "1,2,3\n",
    [".npz archive"] = "PK\3\4",
    ["version 4.0"] = bytes.npy_with_header("{}", "", 4),
    ["ends within its header"] = "\x93NUMPY\2\0\255\255\255\255{",
    ["too short for the 100000x100000 elements"] = bytes.npy("<f4", "(100000, 100000)", FLOATS),
    ["too large"] = bytes.npy("<f4", "(2, 4294967296, 4294967296)", FLOATS),
    ["negative size -2"] = bytes.npy("<f4", "(-2, -3)", FLOATS),
    ["more data than the header announces"] = bytes.npy("<f4", "(5,)", FLOATS),
    ["pickled Python objects"] = bytes.npy("|O", "(1,)", "."),
    ['element type "<c8"'] = bytes.npy("<c8", "(3,)", FLOATS),
    ["named fields"] = bytes.npy_with_header("{'descr': [('a', '<f4')]}", FLOATS),
    ["lacks one of"] = bytes.npy_with_header("{'descr': '<f4', 'shape': (6,)}", FLOATS),
    ['expected a size at "len'] = bytes.npy("<f4", "(len('abcdef'),)", FLOATS),
  } do
    it("refuses: " .. cause, function()
      folder:assert_refused("a.npy", file, cause)
    end)
  end
end)
