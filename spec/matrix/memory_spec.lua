local lumat = require "lumat"
local suite = require "spec.support.suite"

local MB = 2 ^ 20

suite.on_each_device("memory", function(device)
  local opts = { dtype = "float", device = device }

  before_each(function()
    collectgarbage()
    collectgarbage()
    lumat.empty_cache()
  end)

  it("is counted while in use, then cached, reused and given back", function()
    local before = lumat.memory(device).in_use
    local function assert_use(in_use, cached)
      local use = lumat.memory(device)
      assert.are.same({ in_use, cached }, { use.in_use - before, use.cached })
      assert.is_true(use.peak >= before + MB)
    end
    local m = lumat.empty(512, 512, opts)
    local view = m:row(1)
    m:free()
    assert_use(MB, 0)
    view:free()
    assert_use(0, MB)
    lumat.empty(256, 1024, opts):free()
    assert_use(0, MB)
    lumat.empty_cache()
    assert_use(0, 0)
  end)

  it("running out is an error that leaves the device working", function()
    suite.assert_fails(function()
      lumat.empty(2 ^ 24, 2 ^ 24, opts)
    end, "lumat.empty", "out of memory on " .. device)
    assert.are.equal(6, lumat.ones(2, 3, opts):sum())
  end)
end)

suite.on_cpu("Lua's collector", function()
  local ON_CPU = { LUMAT_DEVICE = "cpu" }

  it("keeps a loop that drops 4 MB results under 300 MB", function()
    local source = [[
      local lumat = require "lumat"
      local x = lumat.ones(1024, 1024)
      for _ = 1, 400 do
        local _ = x + 1
      end
      print(lumat.memory().peak)
    ]]
    assert.is_true(tonumber(suite.output_of(source, ON_CPU)) < 300e6)
  end)

  it("stays stopped, even after memory has run out", function()
    local source = [[
      local lumat = require "lumat"
      collectgarbage("stop")
      for _ = 1, 10 do
        lumat.empty(1024, 1024)
      end
      io.write(lumat.memory().in_use / 2 ^ 20, " MB, ")
      pcall(lumat.empty, 2 ^ 24, 2 ^ 24)
      print(collectgarbage("isrunning") and "running" or "stopped")
    ]]
    suite.assert_contains(suite.output_of(source, ON_CPU), "40 MB, stopped")
  end)
end)
