local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local gzip = require("spec.io.packing").gzip
local lumat = require "lumat"
local suite = require "spec.support.suite"

local ROWS = { { 1, 2 }, { 3, 4 } }
local MATRIX = bytes.kaldi("FM", { 2, 2 }, { 1, 2, 3, 4 })

suite.on_cpu("a gzipped file", function()
  local folder = Folder.new()

  it("of text loads as the plain one does, whether or not its name ends in .gz", function()
    local text = "\xEF\xBB\xBFa,b\r\n1,2\r\n3,4\r\n"
    for _, name in ipairs { "a.csv.gz", "A.TSV.GZ", "a.data.gz", "a.csv" } do
      for _, content in ipairs { gzip(text), text, gzip(text:sub(1, 10)) .. gzip(text:sub(11)) } do
        local matrix, names = folder:load(name, content)
        assert.same({ ROWS, { "a", "b" } }, { matrix:totable(), names })
      end
    end
    suite.assert_matrix(ROWS, (folder:load("a.gz", gzip(text), { format = "csv" })))
  end)

  it("may be longer than any buffer", function()
    local matrix = folder:load("a.csv.gz", gzip(("1,2\n"):rep(100000) .. "5,7\n"))
    suite.assert_matrix({ { 100005, 200007 } }, matrix:colsum())
  end)

  it("may be an .npy, an archive or an .scp", function()
    local columns = bytes.npy("<f4", "(2, 2)", bytes.of("float", { 1, 3, 2, 4 }), true)
    suite.assert_matrix(ROWS, folder:load("a.npy.gz", gzip(columns)))
    local seen = {}
    for name, matrix in lumat.each(folder:write("a.ark.gz", gzip("x " .. MATRIX .. "y [ 5 ]\n"))) do
      seen[name] = matrix:totable()
    end
    assert.same({ x = ROWS, y = { { 5 } } }, seen)
    local index = "z " .. folder:write("b.ark", "x " .. MATRIX) .. ":2\n"
    suite.assert_matrix(ROWS, folder:load("b.scp.gz", gzip(index)).z)
  end)

  it("is refused where lumat would have to seek in it, and is never saved", function()
    local index = "x " .. folder:write("a.ark.gz", gzip("x " .. MATRIX)) .. ":2\n"
    folder:assert_refused("a.scp", index, "cannot point into a gzipped file")
    folder:assert_refused("a.safetensors.gz", "", "gunzip it first")
    suite.assert_fails(function()
      lumat.save(folder:path("b.csv.gz"), lumat.eye(1))
    end, "saves no gzipped files")
  end)

  it("is refused when it is cut short or its checksum is wrong", function()
    local whole = gzip("1,2\n3,4\n")
    for length = 2, #whole - 1 do
      folder:assert_refused("a.csv.gz", whole:sub(1, length), "unexpected end of file")
    end
    local damaged = whole:sub(1, -9) .. "\0\0\0\0" .. whole:sub(-4)
    folder:assert_refused("a.csv.gz", damaged, "incorrect data check")
  end)

  it("is unpacked in TMPDIR, and leaves nothing there", function()
    local path = folder:write("a.csv.gz", gzip("7\n"))
    local script = ("-e \"print(require('lumat').load('%s'):item())\""):format(path)
    assert.equal("7", (suite.luajit(script, { TMPDIR = folder.root })))
    assert.same({ "a.csv.gz" }, folder:names())
    local output = suite.luajit(script, { TMPDIR = folder:path("none") })
    suite.assert_contains(output, folder:path("none"), "TMPDIR", "No such file")
  end)
end)
