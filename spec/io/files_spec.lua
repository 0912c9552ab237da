-- What holds for all formats.
local Folder = require "spec.support.folder"
local lfs = require "lfs"
local lumat = require "lumat"
local suite = require "spec.support.suite"

suite.on_each_placement("a saved view", function(opts)
  local folder = Folder.new()

  for _, format in ipairs { "npy", "csv", "tsv", "txt", "dat", "safetensors", "npz", "ark" } do
    it("loads back from " .. format, function()
      local path = folder:path("a." .. format)
      local view = lumat.matrix({ { 9, 0.5, -2 }, { 9, 0 / 0, math.huge } }, opts):cols(2, 3)
      local is_named = format == "safetensors" or format == "npz" or format == "ark"
      lumat.save(path, is_named and { x = view } or view)
      local loaded = lumat.load(path, opts)
      loaded = is_named and loaded.x or loaded
      assert.same(opts, { dtype = loaded:dtype(), device = loaded:device() })
      suite.assert_matrix({ { 0.5, -2 }, { 0 / 0, math.huge } }, loaded)
    end)
  end

  it("comes back from lumat.each", function()
    lumat.save(folder:path("a.ark"), { x = lumat.eye(3, opts):col(2) })
    local _, loaded = lumat.each(folder:path("a.ark"), opts)()
    assert.equal(opts.device, loaded:device())
    suite.assert_matrix({ { 0 }, { 1 }, { 0 } }, loaded)
  end)
end)

suite.on_cpu("a file's format", function()
  local folder = Folder.new()

  it("comes from its extension in any case, or from opts.format", function()
    assert.equal(7, folder:load("DATA-idx.CSV", "7\n"):item())
    assert.equal(7, folder:load("a.npy", "7\n", { format = "csv" }):item())
    assert.equal(7, folder:load("a.dat", "7\n"):item())
    assert.equal(7, folder:load("iris.data", "7\n"):item())
    assert.equal(7, folder:load("labels-idx1.dat", "\0\0\8\0\7"):item())
    folder:assert_refused("a.raw", "7\n", "give it as opts.format")
    folder:assert_refused("a.gz", "7\n", "give it as opts.format")
  end)

  for name, advice in pairs {
    ["model.pt"] = "save_file(torch.load(",
    ["model.PTH"] = "save_file(torch.load(",
    ["pytorch_model.bin"] = "save_file(torch.load(",
    ["pytorch_model.bin.index.json"] = "save_file(torch.load(",
    ["model.t7"] = "torchfile.load",
    ["a.mat"] = "scipy.io.loadmat",
    ["a.h5"] = "h5py",
    ["mnist.pkl.gz"] = "numpy.savez",
    ["a.xlsx"] = "save the sheet as CSV",
    ["a.csv.zip"] = "unpack it",
    ["a.tar.gz"] = "unpack it",
  } do
    it("is not lumat's for " .. name .. ", and the error says how to convert it", function()
      folder:assert_refused(name, "7\n", advice)
    end)
  end

  it("refuses the options of another", function()
    suite.assert_fails(function()
      lumat.load("a.npy", { columns = { 1 } })
    end, "the option columns is not for npy files")
    suite.assert_fails(function()
      lumat.save(folder:path("a.csv"), lumat.eye(1), { text = true })
    end, "the option text is not for csv files")
  end)
end)

suite.on_cpu("a path", function()
  local folder = Folder.new()

  it("must lead to a regular file", function()
    os.execute("mkfifo " .. folder:path("pipe.npy"))
    lfs.mkdir(folder:path("folder.npy"))
    for name, causes in pairs {
      ["pipe.npy"] = { "not a regular file", "not a regular file" },
      ["folder.npy"] = { "Is a directory", "not a regular file" },
      ["none/a.npy"] = { "No such file", "No such file" },
    } do
      local path = folder:path(name)
      suite.assert_fails(function()
        lumat.load(path)
      end, path .. ": " .. causes[1])
      suite.assert_fails(function()
        lumat.save(path, lumat.eye(1))
      end, path .. ": " .. causes[2])
    end
  end)

  it("cannot hold a zero byte", function()
    suite.assert_fails(function()
      lumat.save(folder:path("a\0.npy"), lumat.eye(1))
    end, "zero byte")
    assert.same({}, folder:names())
  end)
end)

suite.on_cpu("a save", function()
  local folder = Folder.new()

  it("keeps a symbolic link and the old file's permissions", function()
    os.execute("chmod 640 " .. folder:write("real.csv", "old"))
    assert(lfs.link("real.csv", folder:path("link.csv"), true))
    lumat.save(folder:path("link.csv"), lumat.eye(1))
    assert.equal("1\n", folder:read("real.csv"))
    assert.equal("rw-r-----", lfs.attributes(folder:path("real.csv"), "permissions"))
    assert.same({ "link.csv", "real.csv" }, folder:names())
  end)

  it("leaves the old file alone when its iterator fails", function()
    local next_entry = coroutine.wrap(function()
      coroutine.yield("a", lumat.ones(100, 100))
      error("no more")
    end)
    suite.assert_fails(function()
      lumat.save(folder:write("a.ark", "old"), next_entry, { scp = folder:path("a.scp") })
    end, "no more")
    assert.equal("old", folder:read("a.ark"))
    assert.same({ "a.ark" }, folder:names())
  end)

  -- The process may write 1000 bytes to a file. Beyond that it is killed, or else the write fails.
  local LIMITED_SAVE = [[
    local ffi, lumat = require "ffi", require "lumat"
    ffi.cdef "int setrlimit(int, const uint64_t*); intptr_t signal(int, intptr_t);"
    local RLIMIT_FSIZE, RLIMIT_CORE, SIGXFSZ, SIG_DFL, SIG_IGN = 1, 4, 25, 0, 1
    ffi.C.setrlimit(RLIMIT_CORE, ffi.new("uint64_t[2]"))
    ffi.C.setrlimit(RLIMIT_FSIZE, ffi.new("uint64_t[2]", 1000, 1000))
    ffi.C.signal(SIGXFSZ, arg[2] == "kill" and SIG_DFL or SIG_IGN)
    local matrix = lumat.ones(30, 30, { device = "cpu" })
    local is_named = arg[1]:find("ark$") or arg[1]:find("npz$") or arg[1]:find("safetensors$")
    lumat.save(arg[1], is_named and { x = matrix } or matrix)
  ]]

  for _, name in ipairs { "a.npy", "a.csv", "a.safetensors", "a.npz", "a.ark" } do
    it("leaves the old " .. name .. " whole when it cannot write, or is killed", function()
      local command = folder:write("save.lua", LIMITED_SAVE) .. " " .. folder:write(name, "old")
      suite.assert_contains(suite.luajit(command), folder:path(name) .. ": File too large")
      assert.same({ name, "save.lua" }, folder:names())
      assert.equal(128 + 25, select(2, suite.luajit(command .. " kill")))
      assert.equal("old", folder:read(name))
    end)
  end

  it("removes what killed saves of its path have left, and nothing else", function()
    suite.luajit(folder:write("save.lua", LIMITED_SAVE) .. " " .. folder:path("a.npy") .. " kill")
    assert.same({ "a.npy.1.partial", "save.lua" }, folder:names())
    folder:write("a.npy.5.partial", "left by the fifth of several saves")
    folder:write("b.npy.1.partial", "")
    assert(lfs.link("save.lua", folder:path("a.npy.2.partial"), true))
    lumat.save(folder:path("a.npy"), lumat.eye(1))
    assert.same({ "a.npy", "a.npy.2.partial", "b.npy.1.partial", "save.lua" }, folder:names())
  end)

  it("spares the partial file of a save that is still running", function()
    local path = folder:path("a.ark")
    local function save_meanwhile()
      lumat.save(path, { inner = lumat.eye(1) })
      suite.output_of(("require('lumat').save(%q, {})"):format(path))
      assert.same({ "a.ark", "a.ark.1.partial" }, folder:names())
      coroutine.yield("outer", lumat.eye(1))
    end
    lumat.save(path, coroutine.wrap(save_meanwhile))
    assert.same({ "outer" }, (select(2, lumat.load(path))))
  end)
end)
