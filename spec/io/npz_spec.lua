local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local lumat = require "lumat"
local suite = require "spec.support.suite"
local zip = require("spec.io.packing").zip

local FLOATS = bytes.of("float", { 1, 2, 3, 4, 5, 6 })
local ARRAY = bytes.npy("<f4", "(2, 3)", FLOATS)
local ROWS = { { 1, 2, 3 }, { 4, 5, 6 } }

suite.on_cpu(".npz", function()
  local folder = Folder.new()

  it("loads stored and deflated members, with their names in order", function()
    local archive = zip {
      { "z.npy", ARRAY },
      { "folder/", "" },
      { "folder/a.npy", bytes.npy("<f4", "(2, 3)", FLOATS, true), deflated = true },
    }
    local arrays, names = folder:load("a.npz", archive)
    assert.same({ "z", "folder/a" }, names)
    suite.assert_matrix(ROWS, arrays.z)
    suite.assert_matrix({ { 1, 3, 5 }, { 2, 4, 6 } }, arrays["folder/a"])
  end)

  it("gives its numbers through lumat.open, though another member is text", function()
    local archive = zip { { "x.npy", ARRAY }, { "classes.npy", bytes.npy("<U1", "(6,)", FLOATS) } }
    folder:assert_refused("a.npz", archive, 'entry "classes": the element type "<U1"')
    folder:assert_refused("a.npz", archive, "lumat.open can read the other entries")
    suite.assert_matrix(ROWS, lumat.open(folder:path("a.npz")):read("x"))
  end)

  it("is saved with names, shapes and compression as asked", function()
    local path, arrays =
      folder:path("a.npz"), { a = lumat.ones(100, 60), ["é"] = lumat.zeros(0, 3) }
    lumat.save(path, arrays)
    assert.is_true(#folder:read("a.npz") > 24000)
    lumat.save(
      path,
      arrays,
      { compress = true, names = { "é", "a" }, shapes = { a = { 100, 6, 10 } } }
    )
    assert.is_true(#folder:read("a.npz") < 1000)
    local file = lumat.open(path)
    assert.same(
      { { "é", "a" }, { 0, 3 }, { 100, 6, 10 } },
      { file:names(), file:shape("é"), file:shape("a") }
    )
    suite.assert_matrix(1, file:read("a"))
    lumat.save(path, {})
    assert.same({}, (lumat.load(path)))
  end)

  it("refuses to save a name that would change", function()
    for _, name in ipairs { "a\0b", "\xFF", ("a"):rep(70000) } do
      suite.assert_fails(function()
        lumat.save(folder:path("a.npz"), { [name] = lumat.eye(1) })
      end, "must be UTF-8 text of at most 65535 bytes")
    end
    assert.same({}, folder:names())
  end)

  local whole = zip { { "a.npy", ARRAY } }
  for _, case in ipairs {
    { "the file is empty", "" },
    { "not an .npz file", ARRAY },
    { "its end is missing", whole:sub(1, -30) },
    { "CRC error", (whole:gsub("\xC0\x40", "\xC0\x41")) },
    { '"a" occurs twice', zip { { "a.npy", ARRAY }, { "a", ARRAY } } },
    { 'entry "a.csv": not an .npy file', zip { { "a.csv", "1,2\n" } } },
    { "too short for the 2x3 elements", zip { { "a.npy", ARRAY:sub(1, -2) } } },
    {
      "ends within its data",
      zip { { "a.npy", ARRAY:sub(1, -2), deflated = true, size = #ARRAY } },
    },
    { "more data than", zip { { "a.npy", ARRAY .. "\0", deflated = true, size = #ARRAY } } },
  } do
    it("refuses: " .. case[1], function()
      folder:assert_refused("a.npz", case[2], case[1])
    end)
  end

  it("alone needs libzip, whose absence names the package", function()
    folder:write("libzip.so.4", "no library")
    folder:write("libzip.so.5", "no library")
    local script = folder:write(
      "load.lua",
      "for _, path in ipairs(arg) do print(pcall(require('lumat').load, path)) end"
    )
    local paths = { script, folder:write("a.npy", ARRAY), folder:write("a.npz", whole) }
    local search_path = folder.root .. ":" .. (os.getenv("LD_LIBRARY_PATH") or "")
    local output = suite.luajit(table.concat(paths, " "), { LD_LIBRARY_PATH = search_path })
    assert.matches("^true.*\nfalse.*install the package libzip", output)
  end)
end)
