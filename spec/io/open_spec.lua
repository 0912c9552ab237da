-- lumat.open, and sharded checkpoints.
local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local lfs = require "lfs"
local lumat = require "lumat"
local suite = require "spec.support.suite"
local zip = require("spec.io.packing").zip

local INDEX = "model.safetensors.index.json"
local FLOATS = bytes.of("float", { 1, 2, 3, 4, 5, 6 })
local W = bytes.tensor("w", "F32", "2,1,3", 0, 24)

local function write_shards(folder)
  folder:write("1.safetensors", bytes.safetensors("{" .. W .. "}", FLOATS))
  folder:write(
    "2.safetensors",
    bytes.safetensors("{" .. bytes.tensor("n", "U8", "", 0, 1) .. "}", "\9")
  )
end

local function index_of(map)
  return '{"metadata": {"total_size": 25, "weight_map": [1]},\n "weight_map": {' .. map .. "}}"
end

-- Each writes the tensors w and n, and returns the path to open.
local WRITERS = {
  safetensors = function(folder)
    local header = "{" .. W .. "," .. bytes.tensor("n", "U8", "", 24, 25) .. "}"
    return folder:write("a.safetensors", bytes.safetensors(header, FLOATS .. "\9"))
  end,
  shards = function(folder)
    write_shards(folder)
    return folder:write(INDEX, index_of('"w": "1.safetensors", "n": "2.safetensors"'))
  end,
  npz = function(folder)
    local w, n = bytes.npy("<f4", "(2, 1, 3)", FLOATS), bytes.npy("|u1", "()", "\9")
    return folder:write("a.npz", zip { { "w.npy", w, deflated = true }, { "n.npy", n } })
  end,
}

suite.on_each_placement("lumat.open", function(opts)
  local folder = Folder.new()

  for kind, write in pairs(WRITERS) do
    it("gives the names, shapes, types and tensors of " .. kind, function()
      local path = write(folder)
      local file = lumat.open(path)
      assert.same({ "w", "n" }, file:names())
      assert.same({ { 2, 1, 3 }, {} }, { file:shape("w"), file:shape("n") })
      assert.same({ "float", "uint8" }, { file:dtype("w"), file:dtype("n") })
      assert.equal("int", file:read("n"):dtype())
      for _, w in ipairs { file:read("w", opts), file:read("w", opts), lumat.load(path, opts).w } do
        assert.same(opts, { dtype = w:dtype(), device = w:device() })
        suite.assert_matrix({ { 1, 2, 3 }, { 4, 5, 6 } }, w)
      end
      file:close()
    end)
  end
end)

suite.on_cpu("a file from lumat.open", function()
  local folder = Folder.new()

  for kind, write in pairs(WRITERS) do
    it("of " .. kind .. " holds its descriptors until it is closed or collected", function()
      local function count_open()
        local count = 0
        for name in lfs.dir("/proc/self/fd") do
          local target = lfs.symlinkattributes("/proc/self/fd/" .. name, "target") or ""
          count = count + (target:find(folder.root, 1, true) and 1 or 0)
        end
        return count
      end
      local path = write(folder)
      local file = lumat.open(path)
      assert.is_true(count_open() > 0)
      file:close()
      assert.equal(0, count_open())
      lumat.open(path)
      collectgarbage()
      assert.equal(0, count_open())
    end)
  end

  it("names its mistakes", function()
    local path = WRITERS.safetensors(folder)
    local file = lumat.open(path)
    local function refuses(message, ...)
      suite.assert_contains(select(2, pcall(...)), message)
    end
    refuses(path .. ': there is no entry "x"', file.read, file, "x")
    refuses("name must be a string", file.shape, file, 1)
    refuses("with a colon) must be a file from lumat.open", file.dtype, "w")
    refuses('unknown option "shape"', file.read, file, "w", { shape = 1 })
    file:close()
    file:close()
    refuses("the file has been closed", file.names, file)
    refuses("lumat.load reads csv files", lumat.open, folder:write("a.csv", "1,2,3,4,5\n"))
    refuses(
      "does not read PyTorch's",
      lumat.open,
      folder:write("a.pt", zip { { "data.pkl", "." } })
    )
  end)

  it("is safetensors under any name, and goes on reading a file that has been replaced", function()
    local path, opts = folder:path("a.pt"), { format = "safetensors", metadata = { epoch = "3" } }
    lumat.save(path, { x = lumat.full(1, 1, 7) }, opts)
    local file = lumat.open(path)
    lumat.save(path, { x = lumat.full(1, 1, 8) }, opts)
    assert.same({ 7, { epoch = "3" } }, { file:read("x"):item(), file:metadata() })
  end)

  it("takes memory only for the tensor that is read", function()
    local large, small =
      bytes.tensor("large", "U8", "496000000", 0, 496e6),
      bytes.tensor("small", "F32", "1000,1000", 496e6, 5e8)
    local header = bytes.safetensors("{" .. large .. "," .. small .. "}", "")
    local sparse = assert(io.open(folder:write("a.safetensors", header), "r+b"))
    assert(sparse:seek("set", #header + 5e8 - #FLOATS) and sparse:write(FLOATS) and sparse:close())
    local output = suite.output_of(([[
      local lumat = require "lumat"
      local function peak()
        return io.open("/proc/self/status"):read("*a"):match("VmHWM:%%s*(%%d+)") * 1024
      end
      local before = peak()
      local tensor = lumat.open(%q):read("small", { device = "cpu" })
      print(tensor:get(1000, 1000), peak() - before)
    ]]):format(folder:path("a.safetensors")))
    local last, growth = output:match("^(%S+)\t(%S+)$")
    assert.equal("6", last)
    assert.is_true(tonumber(growth) < 15e6, growth)
  end)
end)

suite.on_cpu("an index of shards", function()
  local folder = Folder.new()

  it("may have a byte-order mark, and shards that are links, as in a download cache", function()
    write_shards(folder)
    assert(lfs.link("2.safetensors", folder:path("link"), true))
    local tensors, names = folder:load(INDEX, "\xEF\xBB\xBF" .. index_of('"n": "link"\r\n'))
    assert.same({ 9, { "n" } }, { tensors.n:item(), names })
  end)

  it("names only files beside it", function()
    write_shards(folder)
    local around = "../" .. folder.root:match("[^/]*$") .. "/1.safetensors"
    for _, shard in ipairs { around, folder:path("1.safetensors"), "1.safetensors\\u0000", "" } do
      folder:assert_refused(INDEX, index_of('"w": "' .. shard .. '"'), "only files beside it")
    end
  end)

  for _, case in ipairs {
    { 'shard "3.safetensors": No such file', index_of('"w": "3.safetensors"') },
    { 'shard "2.safetensors": there is no entry "w"', index_of('"w": "2.safetensors"') },
    { 'shard "..": Is a directory', index_of('"w": ".."') },
    { "not a safetensors file", index_of('"w": "' .. INDEX .. '"') },
    { '"w" occurs twice', index_of('"w": "1.safetensors", "w": "1.safetensors"') },
    { "must have a weight_map", '{"metadata": {}}' },
    { "must have a weight_map from", '{"weight_map": ["w"]}' },
    { "to the names of files", index_of('"w": {"a": "1.safetensors"}') },
    { "the index is not valid JSON", index_of('"w": "1.safetensors",') },
    { "UTF-16", "\xFF\xFE{\0}\0" },
  } do
    it("is refused: " .. case[1], function()
      write_shards(folder)
      folder:assert_refused(INDEX, case[2], case[1])
    end)
  end
end)
