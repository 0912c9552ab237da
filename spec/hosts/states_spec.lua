-- Closing states, coroutines and finalizers.
local Folder = require "spec.support.folder"
local hosted = require "spec.support.hosts.hosted"
local lumat = require "lumat"
local suite = require "spec.support.suite"

suite.on_each_device("a state that is closed", function(device)
  local folder = Folder.new()

  local function after_three_lives(source)
    local prelude = [[
      lumat, ffi, path = require "lumat", require "ffi", %q
      lumat.set_default { device = %q }
    ]]
    return hosted(([[
      local source, device, files = %q, %q
      for _ = 1, 3 do
        host.close_state(host.open_state(source))
        files = files or host.open_files() -- a GPU's driver keeps some
      end
      print(require("lumat").memory(device).in_use, host.open_files() - files)
    ]]):format(prelude:format(folder:path("a.ark"), device) .. source, device))
  end

  it("gives back its memory and files, and another can open", function()
    local lines = after_three_lives [[
      x = lumat.ones(300, 300)
      view, stats, product = x:row(2), x:colstats(), x * x
      square = lumat.kernel(function(a) return a * a end)
      assert(square(product):get(1, 1) == 300 ^ 2)
      wrapped = lumat.wrap(ffi.new("float[4]"), 2, 2, { owner = x })
      lumat.save(path, { a = x, b = x })
      half_read = lumat.each(path)
      half_read()
      suspended = coroutine.wrap(function() coroutine.yield(x + 1) end)
      suspended()
      assert(not pcall(lumat.grad, function() error(x:exp()) end, { x }))
    ]]
    assert.are.same({ "0\t0" }, lines)
  end)

  it("lets its finalizers call lumat", function()
    local lines = after_three_lives [[
      local older, newer = lumat.ones(2, 2), nil
      proxy = newproxy(true)
      newer = lumat.ones(2, 2)
      getmetatable(proxy).__gc = function()
        made_late = older + 1
        local _, too_large = pcall(lumat.empty, 2 ^ 24, 2 ^ 24)
        local _, finalized = pcall(newer.sum, newer)
        print(made_late:sum(), too_large:match("out of memory"), finalized:match("freed"))
      end
    ]]
    local each = "8\tout of memory\tfreed"
    assert.are.same({ each, each, each, "0\t0" }, lines)
  end)

  it("may be in the middle of lumat.grad", function()
    local lines = hosted(([[
      local lumat = require "lumat"
      local x = lumat.ones(2, 2, { device = %q })
      local proxy = newproxy(true)
      getmetatable(proxy).__gc = function() print(x:detach():sum()) end
      lumat.grad(function() os.exit(x:exp() and 0, true) end, { x })
    ]]):format(device))
    assert.are.same({ "4" }, lines)
  end)
end)

suite.on_each_device("a call", function(device)
  local opts = { device = device }

  it("may use what a dead coroutine made", function()
    local x, square = coroutine.wrap(function()
      return lumat.full(2, 2, 3, opts), lumat.kernel(function(a)
        return a * a
      end)
    end)()
    collectgarbage()
    suite.assert_matrix(9, square(x))
  end)

  it("survives finalizers that run within it and free its argument", function()
    local lines = hosted(([[
      local lumat = require "lumat"
      local x, within = nil, 0
      local function arm()
        getmetatable(newproxy(true)).__gc = function()
          if x then
            within = within + 1
            x:free()
            lumat.zeros(64, 64, { device = %q })
            lumat.empty_cache()
          end
        end
      end
      collectgarbage("setpause", 0)
      collectgarbage("setstepmul", 1e6)
      for _, method in ipairs { "totable", "rowsort", "normalize", "shape", "softmax", "clone" } do
        for _ = 1, 20 do
          local fresh = lumat.ones(64, 64, { device = %q })
          local call = fresh[method]
          arm()
          x = fresh
          local works, result = pcall(call, fresh)
          x = nil
          assert(works or result:find("freed"), result)
          assert(not works or method ~= "totable" or result[64][64] == 1)
        end
      end
      print(within > 0)
    ]]):format(device, device))
    assert.are.same({ "true" }, lines)
  end)
end)

suite.on_cpu("finalizers", function()
  it("may each run out of memory, however many wait their turn", function()
    local lines = hosted [[
      print(host.start_thread([=[
        local lumat = require "lumat"
        local refusals, prototype = 0, newproxy(true)
        getmetatable(prototype).__gc = function()
          if not pcall(lumat.empty, 2 ^ 24, 2 ^ 24) then refusals = refusals + 1 end
        end
        collectgarbage("stop")
        for _ = 1, 2000 do newproxy(prototype) end
        collectgarbage()
        return collectgarbage("isrunning") and refusals
      ]=], 0, 512 * 1024)())
    ]]
    assert.are.same({ "2000" }, lines)
  end)
end)
