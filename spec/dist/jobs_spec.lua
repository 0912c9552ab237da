local job = require "spec.support.hosts.job"
local suite = require "spec.support.suite"

job.describe("with several ranks,", function()
  local arguments = '"$(command -v busted)" --output=TAP --pattern=lua spec/dist/on_each_rank'

  for ranks = 2, 3 do
    it(("the specs in on_each_rank/ pass on %d"):format(ranks), function()
      local output, status = job.run(ranks, arguments)
      assert(status == 0, output)
      assert.equal(ranks, select(2, output:gsub("1%.%.[1-9]", "")))
    end)
  end

  it("unseeded ranks draw the same numbers, another job others, and a seed counts", function()
    local script = [[
      local lumat = require "lumat"
      if os.getenv("PMIX_RANK") == "2" then lumat.seed(7) end
      local dist = require "lumat.dist"
      io.write(("rank %d has %.17g\n"):format(dist.rank(), lumat.random_state().seed))
    ]]
    local output, other = job.run_source(3, script), job.run_source(2, script)
    local seed = assert(output:match("rank 0 has (%d+)"), output)
    assert.equal(seed, output:match("rank 1 has (%d+)"))
    assert.equal("7", output:match("rank 2 has (%d+)"))
    assert.not_equal(seed, assert(other:match("rank 0 has (%d+)")))
  end)

  it("the script in docs/gpu.md learns", function()
    local section = suite.read_file("docs/gpu.md"):match("\n## Several processes\n.*")
    local output, status = job.run_source(2, section:match("```lua\n(.-)```"))
    assert(status == 0, output)
    assert.is_true(tonumber(output:match("^accuracy: ([%d.]+)$")) > 0.9)
  end)
end)

suite.on_cpu("a job", function()
  local PRELUDE = [[
    local dist, ffi, lumat = require "lumat.dist", require "ffi", require "lumat"
    ffi.cdef "int raise(int signal); int fork(); int wait(int* status);"
  ]]

  job.describe("ends with a message when the others wait for a rank that", function()
    for _, case in ipairs {
      {
        "raises an error",
        'error("out of cheese")',
        "out of cheese",
        "rank 1 exits with status 1",
      },
      { "exits with a status", "os.exit(7)", "rank 1 exits with status 7" },
      { "exits as if all were well", "os.exit(0)", "dist.average: rank 1 has ended" },
      { "reaches the end of its script", "return", "dist.average: rank 1 has ended" },
      { "is killed", "ffi.C.raise(9)", "rank 1", "signal 9" },
      {
        "fails halfway through a call, even under pcall",
        'lumat.empty = function() error("no memory") end pcall(dist.average, lumat.ones(2, 2))',
        "dist.average: ",
        "no memory",
      },
    } do
      it(case[1], function()
        local script =
          "if dist.rank() == 1 then %s end dist.average(lumat.ones(2, 2)) print 'survived'"
        local output, status = job.run_source(3, PRELUDE .. script:format(case[2]))
        assert(status ~= 0 and status ~= job.HUNG and not output:find("survived"), output)
        suite.assert_contains(output, unpack(case, 3))
      end)
    end

    it("ended before any had started MPI", function()
      local script = [[
        if os.getenv("PMIX_RANK") == "0" then os.execute("sleep 0.3") require "lumat.dist" end
      ]]
      local output, status = job.run_source(2, script, "-x LUMAT_START_SECONDS=1")
      assert(status ~= 0 and status ~= job.HUNG, output)
      -- On a busy machine rank 1 may end late enough for mpirun to notice.
      assert(output:find("lumat.dist within 1 s") or output:find("exiting improperly"), output)
    end)
  end)

  job.describe("goes on", function()
    it("in a host that starts and ends MPI itself", function()
      local output, status = job.run_source(
        2,
        [[
        local ffi, lumat = require "ffi", require "lumat"
        ffi.cdef "int MPI_Init(int* argc, char*** argv); int MPI_Finalize(void);"
        package.loadlib(require "lumat.dist.library", "*")
        ffi.C.MPI_Init(nil, nil)
        local dist = require "lumat.dist"
        assert(dist.average(lumat.full(1, 1, dist.rank())):item() == 0.5)
        if dist.rank() == 0 then
          print(select(2, pcall(dist.barrier)))
        end
        ffi.C.MPI_Finalize()
        print(select(2, pcall(dist.barrier)))
      ]]
      )
      assert(status == 0, output)
      suite.assert_contains(output, "rank 1 has ended", "cannot be used after MPI_Finalize")
    end)

    it("in a rank that outlasts the others, and past the exit of a forked child", function()
      local output, status = job.run_source(2, PRELUDE .. [[
        if dist.rank() == 0 then
          for _ = 1, 2 do
            assert(select(2, pcall(dist.barrier)):find("rank 1 has ended"))
          end
          if ffi.C.fork() == 0 then
            print(select(2, pcall(dist.barrier)))
            os.exit(3)
          end
          ffi.C.wait(nil)
          print("finished")
        end
      ]])
      assert(status == 0, output)
      suite.assert_contains(output, "in a process that a rank has forked", "finished")
    end)
  end)
end)
