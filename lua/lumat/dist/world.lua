--- This process's place among the ranks. MPI is loaded only if a launcher started the process,
--- since otherwise it would start a daemon of its own.
local internal = require("lumat.native").internal
local lumat = require "lumat"

--- The functions are those of dist/module.cpp. A single rank never calls them.
---@class dist.World
---@field rank integer
---@field size integer
---@field local_rank integer
---@field cores integer
---@field seed integer
---@field ENDED string
---@field compare fun(text: string): string[]
---@field broadcast fun(address: integer, bytes: integer, root: integer)
---@field sum_float fun(address: integer, count: integer)
---@field sum_double fun(address: integer, count: integer)

if not (os.getenv("PMIX_RANK") or os.getenv("PMI_RANK")) then
  return { rank = 0, size = 1, local_rank = 0 }
end

local start_seconds = os.getenv("LUMAT_START_SECONDS")
if start_seconds and not (start_seconds:find("^[1-9]%d*$") and #start_seconds < 10) then
  error(
    ("lumat.dist: LUMAT_START_SECONDS must be from 1 to 999999999, got %q"):format(start_seconds),
    0
  )
end

-- Open MPI's plugins look for its symbols among the global ones.
assert(package.loadlib(require "lumat.dist.library", "*"))
---@type dist.World
local world = require "lumat.mpi"

internal.prefer_gpu(world.local_rank)
internal.prefer_seed(world.seed) -- so that the ranks' models start with the same weights
if not os.getenv("OMP_NUM_THREADS") then
  lumat.set_threads(math.min(lumat.threads(), world.cores))
end
return world
