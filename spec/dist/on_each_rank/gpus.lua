local dist = require "lumat.dist"
local lumat = require "lumat"
local suite = require "spec.support.suite"

if suite.gpu then
  describe("with GPUs", function()
    it('"cuda" is the one of the local rank', function()
      local own = "cuda:" .. dist.local_rank() % (#lumat.devices() - 1)
      assert.equal(own, lumat.zeros(1, 1, { device = "cuda" }):device())
    end)

    it("messages go through pinned memory, and none of the CPU's pool", function()
      local x = lumat.full(1024, 1024, 6 * dist.rank(), { dtype = "double", device = "cuda" })
      collectgarbage()
      local before = lumat.memory("cpu").in_use
      suite.assert_near(3 * (dist.size() - 1), dist.average(x):get(1024, 1024), 1e-14)
      assert.is_true(lumat.memory("cpu").in_use <= before)
    end)

    it("a table may have matrices on every device", function()
      local matrices = {}
      for k, device in ipairs(lumat.devices()) do
        matrices[k] = lumat.full(2, 3, k + 6 * dist.rank(), { device = device })
      end
      for k, mean in ipairs(dist.average(matrices)) do
        suite.assert_matrix(k + 3 * (dist.size() - 1), mean, 1e-6)
      end
    end)
  end)
end
