--- The seeds of all ranks, as of the last call that they made together. With these, the one rank
--- that saves an optimizer can record every rank's random sequence. This module starts no MPI.
local lumat = require "lumat"

local seeds = { rank = 0 }

---@type integer[] from rank 0 on
local announced = {}

--- What to add to this rank's text, so that the others learn of a new seed. Mostly nothing.
---@return string
function seeds.news()
  local seed = lumat.random_state().seed
  return seed == announced[seeds.rank + 1] and "" or ("\0%.17g"):format(seed)
end

--- Takes in the news of one rank.
---@param rank integer
---@param text string
---@return string text without the news
function seeds.receive(rank, text)
  local rest, seed = text:match("^(.*)%z(%-?%d+)$")
  announced[rank + 1] = tonumber(seed) or announced[rank + 1]
  return rest or text
end

--- All ranks' seeds, or only this rank's if it has been seeded since.
---@return table<integer, integer> by rank
function seeds.known()
  local known = {}
  for k, seed in pairs(seeds.news() == "" and announced or {}) do
    known[k - 1] = seed
  end
  known[seeds.rank] = lumat.random_state().seed
  return known
end

return seeds
