local suite = require "spec.support.suite"

suite.on_cpu("without mpirun", function()
  it("there is one rank, which checks its arguments, changes nothing and loads no MPI", function()
    suite.output_of [[
      local lumat, dist = require "lumat", require "lumat.dist.optional"
      assert(dist.rank() == 0 and dist.size() == 1 and dist.local_rank() == 0)
      local x = lumat.matrix { 1, 2 }
      assert(dist.broadcast(x) == x and dist.average({ x }, { weight = 3 })[1] == x)
      assert(x:get(1, 1) == 1 and x:get(1, 2) == 2)
      dist.barrier()
      assert(not pcall(dist.average, "x") and not pcall(dist.broadcast, x, { root = 1 }))
      assert(not io.open("/proc/self/maps"):read("*a"):find("libmpi"))
    ]]
  end)
end)

suite.on_cpu("without the MPI module", function()
  local function load(module, environment)
    return suite.output_of(
      ([[
        require "lumat"
        package.cpath = ""
        print(pcall(function() return require("%s").size() end))
      ]]):format(module),
      environment
    )
  end

  it("lumat.dist says what to install", function()
    suite.assert_contains(load("lumat.dist"), "false", "built without MPI", "libopenmpi-dev")
  end)

  it("lumat.dist.optional is one rank, unless a launcher started it", function()
    assert.equal("true\t1", load("lumat.dist.optional"))
    suite.assert_contains(load("lumat.dist.optional", { PMIX_RANK = 0 }), "built without MPI")
  end)
end)
