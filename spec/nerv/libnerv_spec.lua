-- What nerv's own init.lua and io/init.lua take from its native library.
local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local suite = require "spec.support.suite"

local PRELUDE = [[
  require "libnerv"
  local function class(name, parent)
    return nerv.newmetatable(name, parent, function(value)
      return nerv.setmetatable({ value = value }, name)
    end)
  end
  local function descends(object, name)
    repeat object = getmetatable(object) until not object or object == nerv.getmetatable(name)
    return object ~= nil
  end
]]

suite.on_cpu("libnerv", function()
  local folder = Folder.new()

  local function output_of(source)
    return suite.output_of(PRELUDE .. source:gsub("PATH", ("%q"):format(folder:path("a.nerv"))))
  end

  it("makes classes that inherit, under their names in the global nerv", function()
    local output = output_of [[
      local Base, Leaf = class "nerv.Base", class("nerv.Leaf", "nerv.Base")
      function nerv.Base:twice() return 2 * self.value end
      function Base:__add__(other) return self.value + other end
      function Leaf:__tostring__() return "leaf" end
      local leaf, row = nerv.Leaf(4), nerv.MMatrixFloat(2, 2)[0]
      print(leaf:twice(), leaf + 1, tostring(leaf), leaf.__typename, nerv.typename(row))
      print(descends(leaf, "nerv.Base"), descends(nerv.Base(1), "nerv.Leaf"))
      print(descends(row, "nerv.MMatrixFloat"), descends(row, "nerv.Matrix"))
      print(descends(row, "nerv.CuMatrix"), nerv == require "lumat.nerv")
      print(select(2, pcall(class, "nerv.Orphan", "nerv.Lost")):match("there.*"))
    ]]
    local expected =
      "8\t5\tleaf\tnerv.Leaf\tnerv.MMatrixFloat\ntrue\tfalse\ntrue\ttrue\nfalse\ttrue\n"
    assert.equal(expected .. 'there is no class "nerv.Lost"', output)
  end)

  it("writes and reads chunks through the native methods, after the others are replaced", function()
    local output = output_of [[
      nerv.ChunkFile.write_chunkdata, nerv.ChunkFile.read_chunk = error, error
      function nerv.ChunkFile:close() self._close(self.handle) end
      local writer = { write = function(_, handle) nerv.MMatrixInt(1, 2):save(handle) end }
      local file = nerv.ChunkFile(PATH, "w")
      file._write_chunkdata(file.handle, '{id="a",type="nerv.P"}', writer)
      print((pcall(file._write_chunkdata, file, '{id="b",type="nerv.P",info=print}', writer)))
      file:close()
      file = nerv.ChunkFile(PATH, "r")
      local data = file._get_chunkdata(file.handle, file.metadata.a._chunk_info)
      print(nerv.MMatrixInt.load(data):ncol())
    ]]
    assert.equal("false\n2", output)
    assert.equal(bytes.nerv_chunk('{id="a",type="nerv.P"}', "1 2\n0 0 \n"), folder:read("a.nerv"))
  end)

  it("refuses a file whose type nerv's read_chunk would run", function()
    for _, type in ipairs { "os.remove", "nerv.Base or os.exit()", "nerv.set_device" } do
      folder:write("a.nerv", bytes.nerv_chunk(('{id="a",type=%q}'):format(type), ""))
      local output = output_of 'print(select(2, pcall(nerv.ChunkFile, PATH, "r")))'
      suite.assert_contains(output, ("the type %q is no class"):format(type))
    end
  end)
end)
