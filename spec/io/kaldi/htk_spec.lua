local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local SIX = { 1, 2, 3, 4, 5, 6 }
local ROWS = { { 1, 2 }, { 3, 4 }, { 5, 6 } }
local USER, MFCC_E_D_A, COMPRESSED, CHECKSUM = 9, 838, 1024, 4096
local FILE = bytes.htk(3, 8, MFCC_E_D_A) .. bytes.big_endian("float", SIX)

suite.on_cpu("an HTK file", function()
  local folder = Folder.new()

  it("loads with its kind and period, in either byte order", function()
    local natural = bytes.htk(3, 8, MFCC_E_D_A, bytes.of) .. bytes.of("float", SIX)
    for _, file in ipairs { FILE, natural } do
      local frames, header = folder:load("a.mfc", file)
      assert.same({ "float", ROWS }, { frames:dtype(), frames:totable() })
      assert.same({ kind = "MFCC_E_D_A", period = 0.01 }, header)
    end
  end)

  it("loads as HCopy compresses it", function()
    local file = bytes.htk(2 + 4, 4, 11 + 8192 + COMPRESSED + CHECKSUM)
      .. bytes.big_endian("float", { 100, 4, 50, -8 })
      .. bytes.big_endian("int16_t", { 50, 16, -300, -32760, 12345 })
    local frames, header = folder:load("a.plp", file, { dtype = "double" })
    assert.same({ "double", "PLP_0" }, { frames:dtype(), header.kind })
    suite.assert_matrix({ { 1, 2 }, { -2.5, -8192 } }, frames)
  end)

  it("is saved with the bytes that HTK would write", function()
    local path = folder:path("a.htk")
    lumat.save(path, lumat.matrix(ROWS, { dtype = "double" }), { kind = "MFCC_A_D_E" })
    assert.equal(FILE, folder:read("a.htk"))
    lumat.save(path, lumat.zeros(0, 2))
    assert.equal(bytes.htk(0, 8, USER), folder:read("a.htk"))
    lumat.save(path, lumat.matrix(ROWS):col(2), { kind = "FBANK_Z", period = 0.025 })
    lumat.save(path, lumat.load(path))
    local frames, header = lumat.load(path)
    assert.same(
      { { { 2 }, { 4 }, { 6 } }, { kind = "FBANK_Z", period = 0.025 } },
      { frames:totable(), header }
    )
  end)

  it("is not saved with what HTK cannot hold", function()
    for cause, arguments in pairs {
      ['got "MFCC_C"'] = { lumat.ones(1, 1), { kind = "MFCC_C" } },
      ["period must be from 1e-7 to 214 seconds"] = { lumat.ones(1, 1), { period = 100000 } },
      ["1 to 8191 values, got 1x8192"] = { lumat.ones(1, 8192) },
    } do
      suite.assert_fails(function()
        lumat.save(folder:path("a.htk"), unpack(arguments))
      end, cause)
    end
    assert.same({}, folder:names())
  end)

  for cause, file in pairs {
    ["the file ends within its header"] = "",
    ["announces 3 frames of 8 bytes, but 23 bytes follow"] = FILE:sub(1, -2),
    ["kind 0 is not one of real-valued features"] = bytes.htk(1, 2, 0) .. "\0\0",
    ["cannot be 1 frames of 2 bytes"] = bytes.htk(1, 2, USER + COMPRESSED) .. "\0\0",
  } do
    it("is refused: " .. cause, function()
      folder:assert_refused("a.fbank", file, cause)
    end)
  end
end)
