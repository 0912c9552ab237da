local hosted = require "spec.support.hosts.hosted"
local lumat = require "lumat"
local suite = require "spec.support.suite"

suite.on_cpu("states on several threads", function()
  it("load lumat at once, and compute with settings of their own", function()
    local lines = hosted [[
      local source = [=[
        local lumat, number = require "lumat", ...
        local dtype = number % 2 == 0 and "float" or "double"
        lumat.set_threads(number)
        lumat.set_default { dtype = dtype }
        lumat.seed(number)
        local first_draw = lumat.rand(1, 1):item()
        local scaled = lumat.kernel(function(x) return x * number end)
        for round = 1, 20 do
          -- Large enough for threads, and in turn narrow and tall.
          local a, b = lumat.full(round % 2 == 0 and 60 or 400, 300, number), lumat.ones(300, 60)
          local _, grads = lumat.grad(function() return scaled(a * b):allsum() end, { a })
          assert(lumat.ne(a * b, 300 * number):sum() == 0, "a wrong product")
          assert(lumat.ne(grads[1], 60 * number):sum() == 0, "a wrong gradient")
          assert(a:dtype() == dtype and not pcall(lumat.mul, a, a))
        end
        lumat.seed(number)
        return lumat.rand(1, 1):item() == first_draw and lumat.threads()
      ]=]
      local waits = {}
      for number = 1, 4 do waits[number] = host.start_thread(source, number) end
      for _, finish in ipairs(waits) do print(finish()) end
      print(require("lumat").memory().in_use)
    ]]
    assert.are.same({ "1", "2", "3", "4", "0" }, lines)
  end)

  it("take their workers with them when they end", function()
    local lines = hosted [[
      local before = host.status("Threads")
      print(host.start_thread [=[
        local lumat = require "lumat"
        lumat.set_threads(5)
        lumat.ones(1000, 1000)
        return require("spec.support.hosts.host").status("Threads")
      ]=]() - before)
      for _ = 1, 1000 do
        if host.status("Threads") > before then host.sleep(0.01) end
      end
      print(host.status("Threads") - before)
    ]]
    assert.are.same({ "5", "0" }, lines)
  end)
end)

suite.on_cpu("workers", function()
  local WITH_WORKERS = [[
    local lumat = require "lumat"
    local others, workers = host.threads(), {}
    lumat.set_threads(4)
    lumat.seed(1)
    local x = lumat.rand(500, 500)
    for thread in pairs(host.threads()) do
      workers[#workers + 1] = not others[thread] and thread or nil
    end
    print(#workers)
    local function wait_until_asleep(worker)
      while host.thread_status(worker).state ~= "S" do host.sleep(0.001) end
    end
  ]]

  it("that never run again hold up no operation, and change no bit", function()
    local lines = hosted(WITH_WORKERS .. [[
      local function work() return (x * x):softmax():normalize():colsum() end
      local expected = work()
      for _, worker in ipairs(workers) do
        wait_until_asleep(worker)
        host.freeze(worker)
        print(lumat.ne(work(), expected):sum())
      end
    ]])
    assert.are.same({ "3", "0", "0", "0" }, lines)
  end)

  it("wake up and take part", function()
    -- The thread that first writes to a page takes its fault.
    local lines = hosted(WITH_WORKERS .. [[
      wait_until_asleep(workers[1])
      local before = host.thread_status(workers[1]).page_faults
      local function has_worked() return host.thread_status(workers[1]).page_faults > before end
      for _ = 1, 500 do
        if has_worked() then break end
        lumat.ones(3000, 3000):free()
        lumat.empty_cache()
      end
      print(has_worked())
    ]])
    assert.are.same({ "3", "true" }, lines)
  end)

  it("take the places of OMP_PLACES, after the caller's", function()
    local cores = {}
    local status = suite.read_file("/proc/self/status")
    for first, last in status:match("Cpus_allowed_list:(.-)\n"):gmatch("(%d+)%-?(%d*)") do
      cores = { cores[1] or first, last ~= "" and last or first }
    end
    local source = WITH_WORKERS
      .. [[
      for _, worker in ipairs(workers) do
        print(host.status("Cpus_allowed_list", worker))
      end
    ]]
    local lines = hosted(source, { OMP_PLACES = ("{%s},{%s}"):format(unpack(cores)) })
    table.sort(lines)
    local expected = { "3", cores[2], cores[1], cores[2] }
    table.sort(expected)
    assert.are.same(expected, lines)
  end)

  it("do each task once, through many small jobs and changes of their number", function()
    local counts, before = lumat.zeros(64, 512, { device = "cpu" }), lumat.threads()
    local ones = counts + 1
    finally(function()
      lumat.set_threads(before)
    end)
    for round = 1, 20 do
      lumat.set_threads(2 + round % 5)
      for _ = 1, 250 do
        counts:add(counts, ones)
      end
    end
    assert.equal(0, lumat.ne(counts, 5000):sum())
  end)
end)

suite.on_cpu("a product", function()
  local function digits(nrow, ncol)
    return (lumat.rand(nrow, ncol + 1, { device = "cpu" }) * 10)
      :to({ dtype = "int" })
      :to({ dtype = "float" })
      :cols(2)
  end

  it("is the same however threads cut it up", function()
    local threads_before = lumat.threads()
    finally(function()
      lumat.set_threads(threads_before)
    end)
    for _, sizes in ipairs { { 61, 150, 47 }, { 1, 999, 501 }, { 501, 999, 1 }, { 2, 9e4, 2 } } do
      local nrow, inner, ncol = unpack(sizes)
      for ta, a in pairs { N = digits(nrow, inner), T = digits(inner, nrow) } do
        for tb, b in pairs { N = digits(inner, ncol), T = digits(ncol, inner) } do
          local out = digits(nrow, ncol)
          lumat.set_threads(1)
          local uncut = lumat.mul(a, b, 1, 0, ta, tb)
          for _, threads in ipairs { 2, 6, 7 } do
            lumat.set_threads(threads)
            assert.equal(0, lumat.ne(out:fill(1):mul(a, b, 1, 1, ta, tb), uncut + 1):sum())
          end
        end
      end
    end
  end)

  local PRODUCTS = [[
    local lumat = require "lumat"
    lumat.set_threads(%d)
    for _, nrow in ipairs { 60, 20000 } do
      print((lumat.ones(nrow, 100) * lumat.ones(100, 60)):mean(), lumat.threads())
    end
  ]]

  it("ends if OpenMP grants fewer threads than were asked for", function()
    local lines = hosted(PRODUCTS:format(4), { OMP_THREAD_LIMIT = 1 })
    assert.are.same({ "100\t4", "100\t4" }, lines)
  end)

  it("takes more threads than BLAS was built for", function()
    assert.are.same({ "100\t200", "100\t200" }, hosted(PRODUCTS:format(200)))
  end)
end)
