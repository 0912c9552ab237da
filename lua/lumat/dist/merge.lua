--- dist.merge
local agree = require "lumat.dist.agree"
local check = require "lumat.check"
local exchange = require "lumat.dist.exchange"
local lumat = require "lumat"
local native = require "lumat.native"
local world = require "lumat.dist.world"

local CALL = "dist.merge"

--- The statistics that the root holds, as a new object.
---@param root integer
---@param stats lumat.Stats
---@return lumat.Stats
local function held_by(root, stats)
  local on_cpu = { dtype = "double", device = "cpu" }
  local sums = native.internal.stats_table(stats):clone():to(on_cpu)
  local count = lumat.full(1, 1, stats:count(), on_cpu)
  exchange.broadcast({ sums, count }, root)
  local copy = lumat.zeros(0, stats:ncol(), on_cpu):colstats()
  return native.internal.restore_stats(copy, sums, count:item())
end

---@param stats lumat.Stats
local function merge_all(stats)
  local total = held_by(0, stats)
  for rank = 1, world.size - 1 do
    total:merge(held_by(rank, stats))
  end
  -- Nodes with other processors may have rounded differently.
  total = held_by(0, total)
  native.internal.restore_stats(stats, native.internal.stats_table(total), total:count())
end

--- Extends each rank's statistics, in place, by those of all the others.
---@param stats lumat.Stats
---@return lumat.Stats stats
return function(stats, ...)
  agree(CALL, function(...)
    check.argument(CALL, "stats", stats, check.STATS)
    check.no_more(CALL, ...)
    return { ["the count of columns"] = stats:ncol() }
  end, ...)
  exchange.or_end_job(CALL, merge_all, stats)
  return stats
end
