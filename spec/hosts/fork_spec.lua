local Folder = require "spec.support.folder"
local hosted = require "spec.support.hosts.hosted"
local suite = require "spec.support.suite"

local PRELUDE = [[
  local lumat = require "lumat"
  local in_child = host.in_child

  local function work_on(device)
    return function()
      local x = lumat.ones(256, 256, { device = device })
      return (x * x):rowsum():sum()
    end
  end
]]

local RESULT = tostring(256 ^ 3)

local function lines_printed_by(source)
  return hosted(PRELUDE .. source)
end

suite.on_cpu("fork", function()
  local folder = Folder.new()

  it("lets parent and child go on with threaded work", function()
    local lines = lines_printed_by([[
      lumat.set_threads(4)
      local work = work_on("cpu")
      print(work())
      in_child(work)
      print(work())
    ]])
    assert.are.same({ RESULT, RESULT, RESULT }, lines)
  end)

  it("spoils neither the child nor another thread that is inside lumat", function()
    local lines = lines_printed_by([[
      local work = work_on("cpu")
      lumat.set_threads(2)
      work()
      local finish = host.start_thread [=[
        local lumat = require "lumat"
        lumat.set_threads(2)
        local a, b = lumat.ones(64, 2000), lumat.ones(2000, 64)
        while lumat.memory().in_use < 2 ^ 26 do
          assert(lumat.ne(a * b, 2000):sum() == 0, "a wrong product")
          collectgarbage()
        end
        return "right"
      ]=]
      local wide, tall = lumat.ones(64, 256), lumat.ones(256, 64)
      for _ = 1, 10 do
        host.sleep(0.01)
        in_child(function() return (wide * tall):sum() == 64 * 64 * 256 and work() end)
      end
      local signal_to_stop = lumat.empty(2 ^ 12, 2 ^ 12)
      print(finish())
      signal_to_stop:free()
    ]])
    assert.are.equal((RESULT .. " "):rep(10) .. "right", table.concat(lines, " "))
  end)

  local DRAW = 'local function draw() return lumat.rand(1, 1, { dtype = "double" }):item() end '

  local function assert_all_differ(lines, count)
    local is_seen = {}
    for _, line in ipairs(lines) do
      assert(tonumber(line) and not is_seen[line], table.concat(lines, " "))
      is_seen[line] = true
    end
    assert.equal(count, #lines)
  end

  it("gives each child random numbers of its own, which the parent's seed repeats", function()
    local source = DRAW
      .. [[
      local function family()
        in_child(draw)
        in_child(function() in_child(draw) in_child(draw) return draw() end)
        in_child(draw)
        print(draw())
      end
      for _, seed in ipairs { 1, 2, 1 } do lumat.seed(seed) family() end
      in_child(function() lumat.seed(1) return draw() end)
    ]]
    local lines = lines_printed_by(source)
    assert_all_differ({ unpack(lines, 1, 12) }, 12)
    assert.same({ unpack(lines, 1, 6) }, { unpack(lines, 13, 18) })
    assert.equal(lines[6], lines[19])
    assert.same(lines, lines_printed_by(source))
  end)

  it("leaves no two runs, states or children the same numbers without a seed", function()
    local source = DRAW
      .. [[
      in_child(draw)
      print(draw())
      in_child(draw)
      print(host.start_thread 'return require("lumat").rand(1, 1, { dtype = "double" }):item()'())
    ]]
    local lines = lines_printed_by(source)
    for _, line in ipairs(lines_printed_by(source)) do
      lines[#lines + 1] = line
    end
    assert_all_differ(lines, 8)
  end)

  it("leaves parent and child each its own place in an archive", function()
    local lines = lines_printed_by(([[
      local path, entries = %q, {}
      for k = 1, 100 do entries["entry" .. k] = lumat.full(10, 30, k) end
      lumat.save(path, entries)
      local next_entry = lumat.each(path)
      next_entry()
      local function sum_of_the_rest()
        local sum = 0
        for _, matrix in next_entry do sum = sum + matrix:mean() end
        return sum
      end
      in_child(sum_of_the_rest)
      print(sum_of_the_rest())
    ]]):format(folder:path("a.ark")))
    assert.are.same({ "5049", "5049" }, lines)
  end)

  it("adds nothing to a file that is being saved", function()
    local lines = lines_printed_by(([[
      local path = %q
      lumat.save(path, coroutine.wrap(function()
        coroutine.yield("first", lumat.eye(2))
        in_child(function() os.exit(0) end)
        coroutine.yield("second", lumat.eye(2))
      end))
      for name in lumat.each(path) do print(name) end
    ]]):format(folder:path("a.ark")))
    assert.are.same({ "first", "second" }, lines)
  end)
end)

if suite.gpu then
  describe("fork", function()
    local define_work = ("local work = work_on(%q)"):format(suite.gpu)

    it("lets each child use the GPU if the parent has not", function()
      local lines = lines_printed_by(define_work .. [[
        work_on("cpu")()
        in_child(work)
        in_child(work)
        print(work())
      ]])
      assert.are.same({ RESULT, RESULT, RESULT }, lines)
    end)

    it("leaves a child only the CPU, and says so, if the parent has used the GPU", function()
      local lines = lines_printed_by(define_work .. ([[
        local inherited = lumat.ones(2, 2, { device = %q })
        in_child(work)
        in_child(function() return inherited:sum() end)
        in_child(work_on("cpu"))
        print(work())
      ]]):format(suite.gpu))
      suite.assert_contains(lines[1], suite.gpu, "forked")
      suite.assert_contains(lines[2], suite.gpu, "forked")
      assert.are.same({ RESULT, RESULT }, { unpack(lines, 3) })
    end)
  end)
end
