-- Workers, and what happens to their host's process: its end, forks and signals.
local gated = require "spec.serve.gated"
local hosted = require "spec.support.hosts.hosted"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local PRELUDE = [[
  local gated, lumat, models = require "spec.serve.gated", require "lumat", require "lumat.models"
  local root, device = %q, %q
  gated.register()
]]

local function runner(device)
  local new_folder = tiny.scratch()
  return function(family, allowed, source)
    local root = gated.write(new_folder(), family)
    gated.allow(root, allowed)
    return hosted(PRELUDE:format(root, device) .. source)
  end
end

suite.on_each_device("a process with a worker", function(device)
  local lines_of = runner(device)

  it("exits while the worker loads or computes, whether it closes its state or not", function()
    for _, allowed in ipairs { -1, 2 } do
      for _, closes in ipairs { true, false } do
        local source = [[
          lumat.set_default { device = device }
          local job = models.start(root):submit("generate", "Once")
          gated.await_calls(root, %d)
          print(job:ready())
          os.exit(0, %s)
        ]]
        assert.same({ "false" }, lines_of("llama", allowed, source:format(allowed + 1, closes)))
      end
    end
  end)

  it("gives the worker its default device", function()
    local lines = lines_of(
      "bert",
      nil,
      [[
      lumat.set_default { device = device }
      print(models.start(root):embed("a"):device())
    ]]
    )
    assert.same({ device }, lines)
  end)
end)

suite.on_cpu("a process with a worker", function()
  local lines_of = runner("cpu")

  it("has no thread, file or matrix left once the worker is closed or dropped", function()
    local lines = lines_of(
      "llama",
      2,
      [[
      local function has_no_thread()
        for thread in pairs(host.threads()) do
          local file = io.open(("/proc/self/task/%d/comm"):format(thread))
          local name = file and file:read("*a")
          if file and file:close() and name == "lumat\n" then
            return false
          end
        end
        return true
      end
      local function use()
        gated.wait_until(has_no_thread) -- Linux lists a thread for a moment after its end
        return ("%d %d"):format(host.open_files(), lumat.memory("cpu").in_use)
      end
      local function measure(leave)
        os.remove(root .. "/calls")
        local state = host.open_state(([=[
          local gated = require "spec.serve.gated"
          gated.register()
          worker = require("lumat.models").start(%q)
          pieces = worker:generate("Once")
          gated.await_calls(%q, 3)
          %s
        ]=]):format(root, root, leave or ""))
        if not leave then
          host.close_state(state)
        end
        collectgarbage()
        return use()
      end
      local closed_state = measure()
      print(closed_state:match("%d+$"), measure() == closed_state)
      print(measure("worker:close() pcall(pieces) pcall(pieces) pcall(pieces)") == closed_state)
      print(measure("worker, pieces = nil collectgarbage() collectgarbage()") == closed_state)
    ]]
    )
    assert.same({ "0\ttrue", "true", "true" }, lines)
  end)

  it("starts it anew in a forked child, and its jobs go on in the parent #forks", function()
    local lines = lines_of(
      "bert",
      1,
      [[
      local worker = models.start(root)
      local first = worker:submit("embed", "a")
      local expected = first:result():sum()
      local job = worker:submit("embed", "a")
      gated.await_calls(root, 2)
      host.in_child(function()
        print(select(2, pcall(job.result, job)):match("goes on only in the parent"))
        return first:result():sum() == expected and worker:embed("a"):sum() == expected
      end)
      print(job:ready())
      gated.allow(root)
      print(job:result():sum() == expected)
    ]]
    )
    assert.same({ "goes on only in the parent", "true", "false", "true" }, lines)
  end)

  it("finds the model, its adapter and lumat after it has changed its folder #forks", function()
    local lines = lines_of(
      "bert",
      nil,
      [[
      local lfs = require "lfs"
      local home = lfs.currentdir()
      package.path = package.path:gsub("%./%?", home .. "/?")
      lfs.chdir(root)
      require("lumat.nn").lora(models.load(".", { labels = { "no", "yes" } })):save_adapter("tuned")
      local worker = models.start(".", { adapter = "tuned" })
      worker:describe()
      lfs.chdir("/")
      host.in_child(function()
        return worker:describe().labels[2]
      end)
    ]]
    )
    assert.same({ "yes" }, lines)
  end)

  it("keeps its signals and its priority", function()
    local lines = lines_of(
      "bert",
      nil,
      [[
      local function read(thread, name)
        return assert(io.open(("/proc/self/task/%d/%s"):format(thread, name))):read("*a")
      end
      local function niceness(thread)
        return tonumber(read(thread, "stat"):match("%) " .. ("%S+ "):rep(16) .. "(%S+)"))
      end
      local main = require("ffi").C.getpid()
      local before, worker = niceness(main), models.start(root)
      worker:embed("a")
      for thread in pairs(host.threads()) do
        if read(thread, "comm") == "lumat\n" then
          local blocks_sighup = read(thread, "status"):find("SigBlk:%s*%x+[13579bdf]\n") ~= nil
          local gives_way = niceness(thread) == math.min(before + 10, 19)
          print(blocks_sighup, gives_way, niceness(main) == before)
          break
        end
      end
    ]]
    )
    assert.same({ "true\ttrue\ttrue" }, lines)
  end)
end)
