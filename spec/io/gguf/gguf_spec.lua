local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local ffi = require "ffi"
local gguf = require "spec.io.gguf.bytes"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local file, pair, tensor, u32, u64 = gguf.file, gguf.pair, gguf.tensor, gguf.u32, gguf.u64
local F32, Q8_0, Q2_K, I16 = 0, 8, 10, 25
local ALL_BITS = ffi.new("uint64_t") - 1
local SIX = bytes.of("float", { 1, 2, 3, 4, 5, 6 })
local BLOCK = "\0\x40" .. "\1\255" .. ("\0"):rep(30) -- the scale is 2, and the levels 1, -1, 0...

local function values_of(weight)
  return (lumat.is_matrix(weight) and weight or weight:dequantize()):totable()
end

suite.on_each_device("a GGUF file", function()
  local folder = Folder.new()

  it("gives back matrices and quantized weights of any shape as they were", function()
    lumat.seed(1)
    local saved = { view = lumat.randn(4, 9):cols(2, 4), none = lumat.zeros(0, 3) }
    for dtype in ("float double int half bfloat16"):gmatch("%S+") do
      saved[dtype] = lumat.matrix({ { 1, -2, 3 }, { 4, 5, 6 } }, { dtype = dtype })
    end
    for _, width in ipairs { 0, 1, 31, 32, 33, 100 } do
      saved["q8 " .. width] = lumat.quantize(lumat.randn(3, width))
      saved["q4 " .. width] = lumat.quantize(lumat.randn(5, width), "q4"):rows(2, 3)
    end
    lumat.save(folder:path("a.gguf"), saved)
    local loaded, names, metadata = lumat.load(folder:path("a.gguf"))
    assert.same({ 19, {} }, { #names, metadata })
    for name, weight in pairs(saved) do
      local found = loaded[name]
      assert.same({ weight:dtype(), weight:shape() }, { found:dtype(), found:shape() })
      assert.equal(weight:device(), found:device())
      assert.same(values_of(weight), values_of(found))
    end
    local x = lumat.randn(2, 33)
    suite.assert_matrix(lumat.linear(x, saved["q4 33"]):totable(), lumat.linear(x, loaded["q4 33"]))

    local doubles = lumat.load(folder:path("a.gguf"), { dtype = "double" })
    assert.same({ "double", "double" }, { doubles.half:dtype(), doubles["q8 31"]:dtype() })
    assert.same(values_of(saved["q8 31"]), doubles["q8 31"]:totable())
  end)
end)

suite.on_cpu("GGUF", function()
  local folder = Folder.new()

  local function save(value, opts)
    lumat.save(folder:path("a.gguf"), value, opts)
    return folder:read("a.gguf")
  end

  local function assert_not_saved(value, opts, cause)
    suite.assert_fails(function()
      save(value, opts)
    end, "a.gguf: ", cause)
    assert.same({}, folder:names())
  end

  it("is written as its description says", function()
    local weight = folder:load("q", file({}, { tensor("q", { 32 }, Q8_0) }, BLOCK)).q
    local expected = file(
      { pair("general.alignment", "uint32_t", 64), pair("words", "string", { "a", "" }) },
      { tensor("z", { 32, 1 }, Q8_0), tensor("a", { 1, 2, 3 }, F32, 64) },
      gguf.padded(BLOCK, 64) .. gguf.padded(SIX, 64),
      64
    )
    local metadata = { ["general.alignment"] = 64, words = { "a", "" } }
    local opts = { names = { "z", "a" }, shapes = { a = { 3, 2, 1 } }, metadata = metadata }
    assert.equal(
      expected,
      save({ z = weight, a = lumat.matrix { { 1, 2, 3 }, { 4, 5, 6 } } }, opts)
    )
  end)

  it("opens under any name, tells types, and reads all but those that it names", function()
    local tensors = {
      tensor("experts", { 32, 1, 2 }, Q8_0),
      tensor("small", { 256, 1 }, Q2_K, 96),
      tensor("future", { 1 }, 99, 96),
      tensor("short", { 2 }, I16, 96),
    }
    local content = file({}, tensors, gguf.padded(BLOCK:rep(2)) .. "\1\0\255\255")
    local opened = lumat.open(folder:write("sha256-0123", content))
    assert.same({ "experts", "small", "future", "short" }, opened:names())
    assert.same({ "q8", { 2, 1, 32 } }, { opened:dtype("experts"), opened:shape("experts") })
    assert.same({ "q2_k", "int16" }, { opened:dtype("small"), opened:dtype("short") })
    suite.assert_matrix({ { 2, -2 }, { 2, -2 } }, opened:read("experts"):dequantize():cols(1, 2))
    suite.assert_matrix({ { 1, -1 } }, opened:read("short"))
    for name, cause in pairs { small = "its type, q2_k", future = "its type, number 99" } do
      suite.assert_fails(function()
        opened:read(name)
      end, cause)
    end
    local cause = 'entry "small": lumat does not read its type, q2_k; lumat.open can read the other'
    folder:assert_refused("blob", content, cause)
  end)

  it("gives metadata as Lua values, and saves it again with the same types", function()
    local content = file({
      pair("a", "bool", { true, false }),
      pair("b", "double", 0.5),
      pair("c", "float", 10000),
      pair("d", "int16_t", {}),
      pair("e", "int64_t", { ffi.new("int64_t", -2 ^ 53) - 1, 2 ^ 53 }),
      pair("f", "string", "zero\0byte"),
      pair("g", "uint64_t", ALL_BITS),
      pair("h", "uint8_t", 255),
    }, {})
    local _, _, metadata = folder:load("b.gguf", content)
    assert.same({
      a = { true, false },
      b = 0.5,
      c = 10000,
      d = {},
      e = { "-9007199254740993", 2 ^ 53 },
      f = "zero\0byte",
      g = "18446744073709551615",
      h = 255,
    }, metadata)
    assert.same(metadata, lumat.open(folder:path("b.gguf")):metadata())
    assert.equal(content, save({}, { metadata = metadata }))

    metadata.h = 256
    suite.assert_fails(function()
      save({}, { metadata = metadata })
    end, 'metadata "h": as uint8: the value must be a whole number from 0 to 255, got 256')
    local widened = save({}, { metadata = metadata, types = { h = "uint16" } })
    suite.assert_contains(widened, pair("h", "uint16_t", 256))
  end)

  it("gives a new value the first usual type that holds it exactly", function()
    for _, case in ipairs {
      { "uint32_t", 2 ^ 32 - 1 },
      { "int32_t", -1 },
      { "int32_t", { 1, 2 } },
      { "int64_t", 2 ^ 32 },
      { "float", { 1, 0.5, math.huge } },
      { "double", 0.1 },
      { "double", 1e300 },
      { "bool", false },
    } do
      assert.equal(file({ pair("k", unpack(case)) }, {}), save({}, { metadata = { k = case[2] } }))
    end
  end)

  it("refuses to save what it cannot hold", function()
    for cause, opts in pairs {
      ["each entry must be a string, got 1"] = { metadata = { k = { 1, "a" } } },
      ["a number, a boolean or a string, got a table"] = { metadata = { k = { {} } } },
      ["must be a list without holes"] = { metadata = { k = { a = 1 } } },
      ["the range of a float"] = { metadata = { k = 1e300 }, types = { k = "float" } },
      ['types has "j", but metadata does not'] = { metadata = { k = 1 }, types = { j = "int8" } },
      ["a key of metadata is empty"] = { metadata = { [""] = 1 } },
      ["describe the file's layout"] = { metadata = { ["split.count"] = 2 } },
      ["3 is not a power of 2"] = { metadata = { ["general.alignment"] = 3 } },
      ["5 dimensions, and GGUF allows 4"] = { shapes = { m = { 1, 1, 1, 1, 1 } } },
      ["would break up the blocks of a 2x32 q8"] = { shapes = { q = { 4, 16 } } },
      ["would break up the blocks of a 2x40 q8"] = { shapes = { odd = { 2, 1, 40 } } },
    } do
      local q, odd = lumat.quantize(lumat.ones(2, 32)), lumat.quantize(lumat.ones(2, 40))
      assert_not_saved({ m = lumat.ones(1, 1), q = q, odd = odd }, opts, cause)
    end
    assert_not_saved({ m = 1 }, nil, "must be a matrix, or a weight from lumat.quantize")
    suite.assert_fails(function()
      lumat.save(folder:path("a.safetensors"), { q = lumat.quantize(lumat.ones(1, 1)) })
    end, "only GGUF holds quantized weights")
  end)

  it("refuses a damaged file, by its sizes before it takes memory for them", function()
    local six, start = tensor("a", { 3, 2 }, F32), "GGUF" .. u32(3)
    local function q8_of_width(width)
      local width_key = pair("lumat.width.q", "int64_t", width)
      return file({ width_key }, { tensor("q", { 32 }, Q8_0) }, BLOCK)
    end
    for cause, content in pairs {
      ["not a GGUF file"] = "ggjt" .. u32(3),
      ["Git LFS's pointer"] = "version https://git-lfs.github.com/spec/v1\n",
      ["version 1, and lumat reads versions 2 and 3"] = "GGUF" .. u32(1),
      ["big-endian"] = "GGUF\0\0\0\3",
      ["too short for the 18446744073709551615 tensors"] = start .. u64(ALL_BITS) .. u64(0),
      ["too short for the 1000000000 keys"] = start .. u64(0) .. u64(1e9),
      ["too short for the 1099511627776 bytes of text"] = file({ u64(2 ^ 40) .. "key" }, {}),
      ["too short for the 2305843009213693952 numbers"] = file(
        { pair("k", "double", {}, 2 ^ 61) },
        {}
      ),
      ["too short for the 4000000000 strings"] = file({ pair("k", "string", {}, 4e9) }, {}),
      ['"k": it is a list of lists'] = file({ pair("k", "list", {}) }, {}),
      ['"k": it has the unknown type 13'] = file({ gguf.text("k") .. u32(13) }, {}),
      ['the key "k" occurs twice'] = file({ pair("k", "bool", true), pair("k", "bool", true) }, {}),
      ['the name "a" occurs twice'] = file({}, { six, tensor("a", { 0 }, F32) }, SIX),
      ['"general.alignment": it must be'] = file({ pair("general.alignment", "uint32_t", 0) }, {}),
      ["4294967295 dimensions"] = file({}, { gguf.text("a") .. u32(2 ^ 32 - 1) .. SIX }),
      ["sizes in the header are too large"] = file({}, { tensor("a", { 2 ^ 63 }, F32) }),
      ["is too large"] = file({}, { tensor("a", { 2 ^ 32, 2 ^ 32 }, F32) }),
      ['"a": the file ends within its data'] = file({}, { six }, SIX:sub(2)),
      ['"b": its data overlaps'] = file({}, { six, tensor("b", { 1 }, F32) }, SIX),
      ["not aligned to 32 bytes"] = file({}, { tensor("a", { 1 }, F32, 4) }, SIX),
      ["16 values, but q8 has blocks of 32"] = file({}, { tensor("a", { 16, 2 }, Q8_0) }, BLOCK),
      ['"lumat.width.q": it must be a whole number from 1 to 32'] = q8_of_width(33),
    } do
      folder:assert_refused("a.gguf", content, cause)
    end
  end)

  it("refuses a header past its limit, in a file that is large enough for it", function()
    local path = folder:write("a.gguf", file({ pair("k", "string", {}, 3e7) }, {}))
    local sparse = assert(io.open(path, "r+b"))
    assert(sparse:seek("set", 3e8) and sparse:write("\0") and sparse:close())
    suite.assert_fails(function()
      lumat.open(path)
    end, "30000000 strings, the header would exceed the limit of 200 MB")
  end)

  it("reads a split file by its first part, as one", function()
    local function part(number, name, total)
      local keys = {
        pair("split.no", "uint16_t", number - 1),
        pair("split.count", "uint16_t", 2),
        pair("split.tensors.count", "int32_t", total or 2),
        number == 1 and pair("k", "bool", true) or nil,
      }
      return file(keys, { tensor(name, { 6 / number }, F32) }, SIX)
    end
    local first, second = "m-00001-of-00002.gguf", "m-00002-of-00002.gguf"
    folder:assert_refused(first, part(1, "a"), 'part "m-00002-of-00002.gguf": No such file')
    folder:assert_refused("renamed.gguf", part(1, "a"), "must end in -00001-of-00002.gguf")
    folder:write(second, part(1, "b"))
    folder:assert_refused(first, part(1, "a"), "it says that it is part 1 of 2")
    folder:assert_refused(second, part(2, "b"), "it is part 2 of 2 of a split file; open the first")
    folder:assert_refused(first, part(1, "a", 3), "its parts have 2 tensors, but should have 3")
    local tensors, names, metadata = folder:load(first, part(1, "a"))
    assert.same({ { "a", "b" }, { k = true } }, { names, metadata })
    suite.assert_matrix({ { 1, 2, 3 } }, tensors.b)
  end)
end)
