local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local lumat = require "lumat"
local nerv = require "lumat.nerv"
local suite = require "spec.support.suite"

local chunk = bytes.nerv_chunk

local ROWS = { { 0.5, 1 }, { 1.5, 2 } }
local MATRIX = "2 2\n0.50000000 1.00000000 \n1.50000000 2.00000000 \n"
local BIAS = '[0000000000106]\n{info={},type="nerv.BiasParam",id="b1"}\n' .. MATRIX

local function with_id(id, data)
  return chunk(('{id="%s",type="nerv.BiasParam"}'):format(id), data)
end

suite.on_cpu("lumat.load of a nerv file", function()
  local folder = Folder.new()

  it("gives the matrices, the ids and the metadata, whatever became of line ends", function()
    local file = BIAS .. with_id("a", "1\t3 -1e-3\n+7 inf\n")
    for _, content in ipairs {
      file,
      "\xEF\xBB\xBF" .. file:gsub("\n", "\r\n") .. "\r\n\r\n",
      (file:gsub(" \n", "\n")),
      (file:gsub("\n", " \r")),
    } do
      for _, name in ipairs { "final.nerv", "final" } do
        local entries, ids, metadata = folder:load(name, content, { dtype = "double" })
        assert.same(
          { ROWS, { { -1e-3, 7, math.huge } } },
          { entries.b1:totable(), entries.a:totable() }
        )
        assert.same({ "b1", "a" }, ids)
        assert.same({ id = "b1", type = "nerv.BiasParam", info = {} }, metadata.b1)
      end
    end
  end)

  it("reads metadata as Lua would", function()
    local text =
      [[{ ["id"] = 'a"b', type="t"; info={1,-2.5e3,{true},x=false,[7]="\\\n\"\0651",[true]='',}}]]
    local _, _, metadata = folder:load("a.nerv", chunk(text, MATRIX))
    assert.same({ ['a"b'] = loadstring("return " .. text)() }, metadata)
  end)

  it("never runs metadata", function()
    local code = ("io.open(%q, 'w')"):format(folder:path("ran"))
    for _, text in ipairs { "{id=%s}", "{[%s]=1}", '{id="a",type="t"} and %s', "%s" } do
      folder:assert_refused(
        "a.nerv",
        chunk(text:format(code), MATRIX),
        "line 2: the metadata must be a table of plain values"
      )
    end
    assert.same({ "a.nerv" }, folder:names())
  end)

  it("is refused when cut anywhere", function()
    for length = 0, #BIAS - 2 do
      folder:assert_refused(
        "a.nerv",
        BIAS:sub(1, length),
        length == 0 and "empty" or "the file ends"
      )
    end
  end)

  for cause, file in pairs {
    ['line 4: "x" is not a number'] = with_id("a", "1 2\n1 x\n"),
    ['entry "a": its data ends before the matrix does'] = with_id("a", "1 2\n1\n") .. BIAS,
    ["too short for the 4000000000x4000000000 matrix"] = with_id("a", "4000000000 4000000000\n"),
    ["more than one matrix"] = with_id("a", MATRIX .. MATRIX),
    ['the id "b1" occurs twice'] = BIAS .. BIAS,
    ["a string as its type"] = chunk('{id="a"}', MATRIX),
    ["too long for a chunk's metadata"] = chunk(("{"):rep(2000), ""),
    ["announces 106 bytes, but it has another length"] = BIAS:gsub("0.5", "0.12345", 1),
    ["UTF-16"] = "\xFF\xFE[\0",
  } do
    it("is refused: " .. cause, function()
      folder:assert_refused("a.nerv", file, cause)
    end)
  end
end)

suite.on_each_device("nerv.ChunkFile", function(device)
  local folder = Folder.new()

  -- A chunk class as a script would define it. It has a matrix of each class in `conf`.
  local Param = { __typename = "nerv.BiasParam" }
  setmetatable(Param, {
    __call = function(_, id, conf)
      return setmetatable({ id = id, conf = conf }, { __index = Param })
    end,
  })
  function Param:get_info()
    return self.info
  end
  function Param:set_info(info)
    self.info = info
  end
  function Param:read(handle)
    for k, Class in ipairs(self.conf) do
      self[k] = Class.load(handle)
    end
  end
  function Param:write(handle)
    for _, matrix in ipairs(self) do
      matrix:save(handle)
    end
  end

  local function param(id, info, ...)
    return setmetatable({ id = id, info = info, ... }, { __index = Param })
  end

  local function of(Class, rows)
    return Class.wrap(lumat.matrix(rows, Class.placement))
  end

  before_each(function()
    nerv.set_device(device)
    nerv.BiasParam = Param
  end)

  after_each(function()
    nerv.BiasParam, nerv.include = nil, nil
  end)

  it("writes the bytes that nerv would, and replaces the old file as it closes", function()
    local file = nerv.ChunkFile(folder:write("a.nerv", "old"), "w")
    file:write_chunk(param("b1", {}, of(nerv.CuMatrixFloat, ROWS)))
    file:write_chunkdata({ id = "n", type = "t" }, param(nil, nil, of(nerv.MMatrixInt, { { -7 } })))
    assert.equal("old", folder:read("a.nerv"))
    file:close()
    file:close()
    local first = chunk('{id="b1",info={},type="nerv.BiasParam"}', MATRIX)
    assert.equal(first .. chunk('{id="n",type="t"}', "1 1\n-7 \n"), folder:read("a.nerv"))
  end)

  describe("that is never closed", function()
    local function write(path, id)
      local file = nerv.ChunkFile(path, "w")
      file:write_chunk(param(id, nil, of(nerv.MMatrixFloat, ROWS)))
      return file
    end

    it("is saved as it is collected, unless it has no chunk", function()
      write(folder:path("a.nerv"), "a")
      nerv.ChunkFile(folder:write("b.nerv", "old"), "w")
      collectgarbage()
      assert.same({ "a.nerv", "b.nerv" }, folder:names())
      assert.same({ with_id("a", MATRIX), "old" }, { folder:read("a.nerv"), folder:read("b.nerv") })
    end)

    it("is saved as its path is opened again, and never over a later file", function()
      local path = folder:path("a.nerv")
      local file = write(path, "a")
      assert.equal("a", nerv.ChunkFile(path, "r").metadata.a.id)
      file:write_chunk(param("b"))
      write(path, "c"):close()
      file:close()
      assert.same({ "c" }, (select(2, lumat.load(path))))
    end)

    it("is saved as the process ends, by no forked child, and loses no old chunk", function()
      local source = ([[
        local host, nerv = require "spec.support.hosts.host", require "lumat.nerv"
        file = nerv.ChunkFile(%q, "w")
        file:write_chunkdata({ id = "a", type = "nerv.BiasParam" }, { write = type })
        host.in_child(function() return #assert(io.open(%q)):read("*a") end)
      ]]):format(folder:path("a.nerv"), folder:path("a.nerv"))
      for _, ending in ipairs { "", "os.exit(0)" } do
        folder:write("a.nerv", BIAS)
        suite.assert_contains(suite.output_of(source .. ending), "106\n", "kept in", "a.nerv.old")
        assert.same(
          { with_id("a", ""), BIAS },
          { folder:read("a.nerv"), folder:read("a.nerv.old") }
        )
        assert.same({ "a.nerv", "a.nerv.old" }, folder:names())
      end
    end)
  end)

  it("reads back every bit, and metadata that Lua reads alike", function()
    local info = { 'a\n\0001"\\é', 0.1 + 0.2, { [5] = true, ["end"] = -1, ["a b"] = {} } }
    local floats = of(nerv.MMatrixFloat, { { 1e-12, 1 / 3, -3e38, math.huge } })
    local doubles = of(nerv.CuMatrixDouble, { { math.pi }, { 1e300 } })
    local file = nerv.ChunkFile(folder:path("a.nerv"), "w")
    file:write_chunk(param("empty"))
    file:write_chunk(param("w", info, floats, doubles))
    file:close()
    assert.same(info, loadstring("return " .. folder:read("a.nerv"):match('{id="w"[^\n]*'))().info)

    file = nerv.ChunkFile(folder:path("a.nerv"), "r")
    assert.same({ id = "empty", type = "nerv.BiasParam" }, file.metadata.empty)
    for _ = 1, 2 do
      local read = file:read_chunk("w", { nerv.MMatrixFloat, nerv.CuMatrixDouble })
      assert.same({ "w", info, device }, { read.id, read.info, read[2].matrix:device() })
      assert.same(floats.matrix:totable(), read[1].matrix:totable())
      assert.same(doubles.matrix:totable(), read[2].matrix:totable())
    end
  end)

  it("calls only a class of the nerv table for a type", function()
    local has_run = false
    function nerv.include()
      has_run = true
    end
    for _, type in ipairs {
      "nerv.include",
      "nerv.ChunkFile",
      "nerv.Lost",
      "os.exit(3)",
      "nerv.BiasParam()",
    } do
      local path = folder:write("a.nerv", chunk(('{id="a",type=%q}'):format(type), MATRIX))
      suite.assert_fails(function()
        nerv.ChunkFile(path, "r"):read_chunk("a")
      end, ("nerv.ChunkFile.read_chunk: the type %q is no class"):format(type))
    end
    assert.is_false(has_run)
  end)

  it("writes nothing of a chunk that fails", function()
    local file, cycle = nerv.ChunkFile(folder:path("a.nerv"), "w"), {}
    local matrix = of(nerv.MMatrixFloat, ROWS)
    cycle.next = cycle
    file:write_chunk(param("a", nil, matrix))
    for cause, bad in pairs {
      ['a chunk "a" already'] = param("a"),
      ["id and type are strings"] = param(nil),
      ["got a function"] = param("b", print),
      ["contains itself"] = param("b", cycle),
      ["but nerv reads 1022"] = param("b", ("x"):rep(1000)),
      ["disk on fire"] = param("b", nil, matrix, { save = loadstring("error('disk on fire')") }),
    } do
      suite.assert_fails(function()
        file:write_chunk(bad)
      end, cause)
    end
    file:close()
    assert.equal(with_id("a", MATRIX), folder:read("a.nerv"))
  end)

  it("names a wrong id, mode or handle", function()
    local file = nerv.ChunkFile(folder:write("a.nerv", BIAS), "r")
    suite.assert_fails(function()
      file:read_chunk("b2")
    end, 'there is no chunk "b2"')
    suite.assert_fails(function()
      file:read_chunk("b1", { nerv.MMatrixFloat, nerv.MMatrixFloat })
    end, "nerv.MMatrixFloat.load: " .. folder:path("a.nerv") .. ': entry "b1": its data ends')
    suite.assert_fails(function()
      file:write_chunk(param("a"))
    end, 'must be opened with "w"')
    suite.assert_fails(function()
      nerv.MMatrixFloat(1, 1):save("a.nerv")
    end, "handle must be")
    file:close()
    suite.assert_fails(function()
      file:read_chunk("b1")
    end, "has been closed")
  end)
end)
