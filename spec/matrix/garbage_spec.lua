-- How much memory dropped matrices and cached blocks hold on the CPU.
local hosted = require "spec.support.hosts.hosted"
local lumat = require "lumat"
local suite = require "spec.support.suite"

-- The numbers that the source prints, in a process of its own.
local function megabytes(source)
  local lines = hosted([[
    local lumat, MB = require "lumat", 2 ^ 20
    local function block(megabytes) return lumat.empty(megabytes, MB / 4) end
    local function held() local use = lumat.memory() return (use.in_use + use.cached) / MB end
  ]] .. source)
  for k, line in ipairs(lines) do
    lines[k] = assert(tonumber(line), line)
  end
  return unpack(lines)
end

local function assert_at_most(most, actual)
  assert(actual <= most, ("got %g, expected at most %g"):format(actual, most))
end

suite.on_cpu("garbage and the cache", function()
  local LOOP = [[
    local most = 0
    for _ = 1, 300 do block(3) most = math.max(most, held()) end
    print(most)
  ]]
  local TABLES = "local heap = {} for i = 1, 1e6 do heap[i] = { i } end "

  it("stay small beside a heap that is large but quick to collect", function()
    assert_at_most(64, megabytes("local heap = ('x'):rep(100 * MB) " .. LOOP))
  end)

  it("stay within the limit beside a heap that is slow to collect", function()
    assert_at_most(256, megabytes(TABLES .. LOOP))
    assert_at_most(40, megabytes(TABLES .. "lumat.set_garbage_limit(40 * MB) " .. LOOP))
  end)

  it("stay within the limit while sizes keep changing", function()
    local surplus = megabytes [[
      lumat.set_garbage_limit(64 * MB)
      local weights, most = block(512), 0
      for size = 1, 32 do
        local cache = block(size)
        most = math.max(most, held() - 512 - size)
      end
      print(most)
    ]]
    assert_at_most(64, surplus)
  end)

  it("follow a new limit at once, and lose the sizes that were released first", function()
    local results = {
      megabytes [[
        for _, matrix in ipairs { block(8), block(2), block(4) } do matrix:free() end
        for _, limit in ipairs { 14, 7, 0 } do
          lumat.set_garbage_limit(limit * MB)
          print(held())
        end
        for _ = 1, 3 do block(1):free() end
        print(held())
      ]],
    }
    assert.same({ 14, 6, 0, 0 }, results)
  end)

  it("hold a block beyond the limit only if its size recurs, and no limit was chosen", function()
    local results = {
      megabytes [[
        local function use_once() block(320):free() print(held()) end
        use_once()
        use_once()
        use_once()
        lumat.set_garbage_limit(256 * MB)
        use_once()
        use_once()
      ]],
    }
    assert.same({ 0, 320, 320, 0, 0 }, results)
  end)

  it("hold all that a step releases while the cache is widened, if no limit was chosen", function()
    local results = {
      megabytes [[
        local widen_cache = require("lumat.native").internal.widen_cache
        local function step()
          widen_cache(true)
          lumat.scope(function() local all = {} for k = 1, 8 do all[k] = block(64) end end)
          widen_cache(false)
          print(held())
        end
        step()
        block(64):free()
        print(held())
        lumat.set_garbage_limit(256 * MB)
        step()
      ]],
    }
    assert.same({ 512, 256, 256 }, results)
  end)

  it("cause no more collections once a loop frees all that it makes", function()
    local collections = megabytes [[
      local function round() block(30):free() end
      round()
      collectgarbage("setpause", 1e4)
      collectgarbage()
      local count = 0
      getmetatable(newproxy(true)).__gc = function() count = count + 1 end
      for _ = 1, 20 do round() end
      print(count)
    ]]
    assert.equal(0, collections)
  end)

  it("go back to the system #limits", function()
    local left = megabytes [[
      lumat.set_threads(1)
      local before, matrices = host.status("VmRSS"), {}
      for k = 1, 400 do matrices[k] = lumat.ones(k % 2 == 0 and k or 30, 512) end
      local pins_the_heap = lumat.ones(1, 100)
      matrices = nil
      collectgarbage()
      lumat.empty_cache()
      print((host.status("VmRSS") - before) / 1024)
    ]]
    assert_at_most(4, left)
  end)

  it("refuse a limit that is no count of bytes", function()
    suite.assert_fails(function()
      lumat.set_garbage_limit(-1)
    end, "lumat.set_garbage_limit: bytes must be a whole number from 0")
  end)
end)

suite.on_cpu("native objects other than matrices", function()
  local folder = require("spec.support.folder").new()

  it("do not pile up when they are dropped", function()
    local tensors = {}
    for k = 1, 2000 do
      tensors["tensor" .. k] = lumat.ones(1, 1, { device = "cpu" })
    end
    lumat.save(folder:path("many.safetensors"), tensors)
    local files, resamplers = megabytes(([[
      local function most_alive(make)
        local alive, most = setmetatable({}, { __mode = "k" }), 0
        for _ = 1, 100 do
          local count = 0
          alive[make()] = true
          for _ in pairs(alive) do count = count + 1 end
          most = math.max(most, count)
        end
        return most
      end
      print(most_alive(function() return lumat.open(%q) end))
      local resampler = require("lumat.native").internal.resampler
      print(most_alive(function() return resampler(48000, 16000, "best") end))
    ]]):format(folder:path("many.safetensors")))
    assert_at_most(4, files)
    assert_at_most(30, resamplers)
  end)
end)

suite.on_cpu("the arrays of a loop of lumat.wrap", function()
  it("do not pile up", function()
    local heap = megabytes [[
      local ffi, most = require "ffi", 0
      for _ = 1, 1e4 do
        lumat.wrap(ffi.new("float[?]", 4096), 64, 64)
        most = math.max(most, collectgarbage("count") / 1024)
      end
      print(most)
    ]]
    assert_at_most(8, heap)
  end)
end)
