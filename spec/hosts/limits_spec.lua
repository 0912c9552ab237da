-- Address space and stack. AddressSanitizer needs far more of both, so its runs leave out #limits.
local Folder = require "spec.support.folder"
local hosted = require "spec.support.hosts.hosted"
local suite = require "spec.support.suite"

suite.on_cpu("under a cap on the address space #limits", function()
  local folder = Folder.new()

  local function capped(source, environment)
    return hosted([[
      local lumat = require "lumat"
      local function try(...) print((select(2, pcall(...)))) end
    ]] .. source, environment)
  end

  it("a matrix that does not fit is an error, and garbage makes room", function()
    local lines = capped [[
      lumat.set_threads(1)
      host.leave_room(100)
      collectgarbage("stop")
      try(lumat.zeros, 2 ^ 13, 2 ^ 13)
      for nrow = 2 ^ 12, 2 ^ 13, 2 ^ 10 do
        assert(lumat.ones(nrow, 2 ^ 11):mean() == 1)
      end
    ]]
    suite.assert_contains(lines[1], "lumat.zeros: out of memory on cpu")
  end)

  it("a product is an error until BLAS has a buffer, and then makes do with one", function()
    local lines = capped [[
      lumat.set_threads(4)
      local x, out = lumat.ones(300, 300), lumat.zeros(300, 300)
      host.leave_room(50)
      try(out.mul, out, x, x)
      print(out:mean())
      host.leave_room(200)
      print(out:mul(x, x):mean())
    ]]
    suite.assert_contains(lines[1], "lumat.mul: out of memory", "BLAS")
    assert.are.same({ "0", "300" }, { unpack(lines, 2) })
  end)

  local on_x86 = jit.arch == "x64" and it or pending
  on_x86("a product needs no buffer if OpenBLAS has only its slowest kernels", function()
    local source = [[
      lumat.set_threads(1)
      local x, out = lumat.ones(300, 300), lumat.zeros(300, 300)
      host.leave_room(50)
      print(out:mul(x, x):mean())
    ]]
    assert.are.same({ "300" }, capped(source, { OPENBLAS_CORETYPE = "Prescott" }))
  end)

  it("work goes on with the threads that have room for a stack", function()
    local lines = capped [[
      local x = lumat.empty(1000, 1000)
      host.leave_room(60)
      lumat.set_threads(1000)
      print(x:fill(2):softmax():rowargmax():get(1000, 1), x:sum())
    ]]
    assert.are.same({ "1\t2000000" }, lines)
  end)

  it("work in place goes on when not one more matrix fits", function()
    local lines = capped [[
      jit.off()
      lumat.set_threads(1)
      local x, kept = lumat.ones(300, 300), require("table.new")(1e5, 0)
      for k = 1, 1e5 do kept[k] = newproxy() end
      for k = 1, 1e5 do kept[k] = k % 1000 == 0 and kept[k] end -- leaves room in Lua's own heap
      collectgarbage()
      host.leave_room(0)
      local count = 0
      while pcall(function() kept[count + 1] = lumat.empty(1, 1) end) do count = count + 1 end
      x:fill(2)
      host.leave_room()
      print(x:mean())
    ]]
    assert.are.same({ "2" }, lines)
  end)

  it("files and Lua tables that do not fit are errors", function()
    local lines = capped(([[
      local path = %q
      lumat.set_threads(1)
      local x = lumat.ones(2000, 2000)
      lumat.save(path, x)
      host.leave_room(10)
      try(lumat.load, path)
      host.leave_room(40)
      try(x.totable, x)
      collectgarbage()
      print(lumat.load(path):mean())
    ]]):format(folder:path("a.npy")))
    suite.assert_contains(lines[1], "a.npy: out of memory")
    assert.are.same({ "not enough memory", "1" }, { unpack(lines, 2) })
  end)

  it("loading is an error if BLAS would find no room", function()
    local source = [[
      host.leave_room(150)
      print((select(2, pcall(require, "lumat"))))
      host.leave_room(200)
      package.loaded.lumat, package.loaded["lumat.native"] = nil, nil
      print(require("lumat").eye(3):sum())
    ]]
    local lines = hosted(source, { OMP_NUM_THREADS = 1 })
    suite.assert_contains(lines[1], "out of memory", "192 MB", "OMP_NUM_THREADS")
    assert.equal("3", lines[2])
  end)
end)

suite.on_cpu("a thread with a stack of 256 kB #limits", function()
  it("runs the kernels that need the most", function()
    local lines = hosted [[
      print(host.start_thread([=[
        local lumat = require "lumat"
        for _, dtype in ipairs { "float", "double" } do
          for _, ncol in ipairs { 7, 100, 2000 } do
            local x = lumat.rand(300, ncol, { dtype = dtype })
            for name in ("normalize colvar rowvar softmax rowsort trans"):gmatch("%S+") do
              lumat[name](x)
            end
            lumat.mul(x, x, 1, 0, "N", "T")
          end
        end
        return "done"
      ]=], 0, 256 * 1024)())
    ]]
    assert.are.same({ "done" }, lines)
  end)
end)
