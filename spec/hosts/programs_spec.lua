-- Real hosts, which scripts/test-hosts provides. They run the ~~~ blocks of docs/hosts.md.
local Folder = require "spec.support.folder"
local hosted = require "spec.support.hosts.hosted"
local programs = require "spec.support.hosts.programs"
local suite = require "spec.support.suite"

local PTHREADS_BLAS = os.getenv("LUMAT_PTHREADS_BLAS")
local describe, block_under, output_of = programs.describe, programs.block_under, programs.output_of

describe("nginx", function()
  local folder = Folder.new()

  local function answers(configuration, requests)
    local command =
      "spec/support/hosts/with-nginx %s 2 curl -sS --noproxy '*' 'http://127.0.0.1:8080%s'"
    return output_of(command:format(folder:write("lumat.conf", configuration), requests))
  end

  it("answers with the documented configuration", function()
    local output = answers(block_under("nginx"), "/classify?x=1&y=2")
    local actual = { output:match("^(%S+) (%S+) (%S+)\n$") }
    for k, logit in ipairs { 1, 2, 1 } do
      local expected = math.exp(logit) / (2 * math.exp(1) + math.exp(2))
      suite.assert_near(expected, assert(tonumber(actual[k]), output), 1e-6)
    end
  end)

  it("gives each worker its own random numbers, which the master's seed repeats", function()
    local configuration = [[
      lua_shared_dict draws 1m;
      init_by_lua_block { require("lumat").seed(1) }
      init_worker_by_lua_block {
        ngx.shared.draws:set(ngx.worker.id(), require("lumat").rand(1, 1):item())
      }
      server {
        listen 127.0.0.1:8080;
        location / {
          content_by_lua_block {
            while #ngx.shared.draws:get_keys() < 2 do ngx.sleep(0.01) end
            ngx.print(ngx.shared.draws:get(0), " ", (ngx.shared.draws:get(1)))
          }
        }
      }
    ]]
    local output = answers(configuration, "/")
    local first, second = output:match("^([%d.]+) ([%d.]+)$")
    assert(first and first ~= second, output)
    assert.equal(output, answers(configuration, "/"))
  end)

  it("uses threads in its workers, after its master has", function()
    local configuration = [[
      init_by_lua_block {
        local lumat = require "lumat"
        lumat.set_threads(3)
        package.loaded.weights = lumat.ones(300, 300) * lumat.ones(300, 300)
      }
      server {
        listen 127.0.0.1:8080 reuseport;
        keepalive_timeout 0;
        location / {
          content_by_lua_block {
            local x = require("lumat").full(200, 300, tonumber(ngx.var.arg_k))
            ngx.sleep(0.001)
            ngx.print((x * require "weights"):mean() / 300 ^ 2, " ")
          }
        }
      }
    ]]
    assert.equal("1 2 3 4 5 6 7 8 9 ", answers(configuration, "/?k=[1-9]"))
  end)
end)

describe("Neovim", function()
  local folder = Folder.new()

  it("has the documented command", function()
    local init = folder:write("init.lua", block_under("Neovim"))
    local text = folder:write("numbers.txt", "length\n2\n4\n9\n")
    local command = "nvim --headless --clean -n -u %s %s +Stats +2,3Stats +quit"
    local output = output_of(command:format(init, text))
    local shown = "mean %g, deviation %g"
    suite.assert_contains(output, shown:format(5, math.sqrt(13)), shown:format(3, math.sqrt(2)))
  end)
end)

describe("LÖVE", function()
  local folder = Folder.new()

  it("moves the documented points", function()
    folder:write("conf.lua", programs.HEADLESS_LOVE)
    -- Without a display: half a second passes, and what would be drawn is printed.
    folder:write("main.lua", block_under("LÖVE") .. [[
      function love.run()
        love.graphics = {}
        function love.graphics.points(points)
          print(#points, points[7][2], velocities:get(7, 2))
        end
        love.update(0.5)
        love.draw()
        return function() return 0 end
      end
    ]])
    local output = output_of("env SDL_VIDEODRIVER=dummy love " .. folder.root)
    local position, velocity = output:match("10000\t(%S+)\t(%S+)")
    assert(position, output)
    suite.assert_near(300 + velocity / 2, tonumber(position), 1e-4)
  end)
end)

describe("a pthreads OpenBLAS", function()
  local function lines_printed_by(source)
    return hosted(source, { LD_LIBRARY_PATH = PTHREADS_BLAS, OPENBLAS_NUM_THREADS = 2 })
  end

  it("adds no threads", function()
    local lines = lines_printed_by [[
      local lumat = require "lumat"
      print(io.open("/proc/self/maps"):read("*a"):match("openblas%-%a+"), host.status("Threads"))
      for threads = 1, 3 do
        lumat.set_threads(threads)
        print((lumat.ones(600, 600) * lumat.ones(600, 600)):mean(), host.status("Threads"))
      end
    ]]
    assert.are.same({ "openblas-pthread\t1", "600\t1", "600\t2", "600\t3" }, lines)
  end)

  it("that the host has loaded keeps its threads, but does not use them", function()
    local lines = lines_printed_by [[
      local ffi = require "ffi"
      ffi.cdef "int openblas_get_num_threads(void); void openblas_set_num_threads(int count);"
      local blas = ffi.load("libopenblas.so.0")
      blas.openblas_set_num_threads(3)
      local lumat = require "lumat"
      lumat.set_threads(1)
      print((lumat.ones(600, 600) * lumat.ones(600, 600)):mean())
      print(host.status("Threads"), blas.openblas_get_num_threads())
    ]]
    assert.are.same({ "600", "3\t1" }, lines)
  end)
end)
