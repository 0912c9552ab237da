local dist = require "lumat.dist"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local rank, size = dist.rank(), dist.size()

suite.on_each_device("dist.merge", function(device)
  local opts = { dtype = "double", device = device }

  it("gives every rank the statistics of all rows, whichever shard is empty", function()
    -- The numbers 1 to n, far from 0, in shards of 1, 3 and 9 rows or none.
    for empty = 0, size do
      local stats, n = lumat.zeros(0, 1, opts):colstats(), 0
      for owner = 0, size - 1 do
        local rows = owner == empty and 0 or 3 ^ owner
        if owner == rank and rows > 0 then
          stats:update(lumat.arange(1e9 + n + 1, 1e9 + n + rows, opts):trans())
        end
        n = n + rows
      end
      assert.equal(stats, dist.merge(stats))
      assert.equal(n, stats:count())
      assert.equal(device, stats:mean():device())
      suite.assert_matrix(1e9 + (n + 1) / 2, stats:mean(), 1e-15)
      suite.assert_matrix((n * n - 1) / 12, stats:var(0), 1e-14)
      suite.assert_matrix(1e9 + 1, stats:min())
      suite.assert_matrix(1e9 + n, stats:max())
    end
  end)

  it("leaves the same bits on all ranks", function()
    dist.seed(1)
    local variance = dist.merge(lumat.randn(5 + rank, 40, opts):colstats()):var()
    assert.are.same(variance:totable(), dist.broadcast(variance:clone()):totable())
  end)

  it("takes statistics without rows or without columns", function()
    assert.equal(0, dist.merge(lumat.stats(2)):count())
    assert.equal(2 * size, dist.merge(lumat.zeros(2, 0, opts):colstats()):count())
  end)

  it("fails on every rank if one gives other columns, or no statistics", function()
    suite.assert_fails(function()
      dist.merge(lumat.stats(1 + rank))
    end, "the count of columns is 1 on rank 0, but 2 on rank 1")
    suite.assert_fails(function()
      dist.merge(rank == 1 and lumat.ones(1, 2) or lumat.stats(2))
    end, "statistics from colstats, normalize or lumat.stats, got a 1x2 matrix")
  end)
end)
