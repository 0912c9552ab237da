--- One step of decoding for sequences with caches of their own. Each reads the ids that its cache
--- lacks, and gets its next token. A long prompt takes several steps.
local Sequence = require "lumat.generate.sequence"
local check = require "lumat.check"

local SEQUENCES = check.list("a list of sequences", Sequence.KIND.accepts)

---@param sequences lumat.Sequence[]
return function(sequences)
  local is_used = {}
  for k, sequence in ipairs(check.argument("generate.step", "sequences", sequences, SEQUENCES)) do
    if is_used[sequence.cache or sequence] then
      check.fail("generate.step", "sequence %d has the cache of an earlier one", k)
    end
    is_used[sequence.cache or sequence] = true
  end
  for _, sequence in ipairs(sequences) do
    sequence:step()
  end
end
