--- One step of decoding. Each sequence that has not ended reads the ids that its cache lacks, and
--- gets its next token. A long prompt takes several steps, and so does not hold up the others.
local check = require "lumat.check"
local lumat = require "lumat"

-- This also bounds the temporaries.
local TOKENS_AT_ONCE = 256

local SEQUENCES = check.list("a list of sequences", function(sequence)
  return type(sequence) == "table" and sequence.unread_ids ~= nil
end)

---@param sequence lumat.Sequence
local function advance(sequence)
  local cache, ids, are_last = sequence.cache, sequence:unread_ids(TOKENS_AT_ONCE)
  local length = cache:length()
  local logits = sequence.model(ids, { cache = cache, memory = sequence.memory, last = true })
  sequence:mark_read()
  if logits:nrow() ~= 1 then
    check.fail(sequence.call, "the model gave %d rows of logits, but must give one", logits:nrow())
  elseif are_last then
    sequence:sample(logits)
  elseif cache:length() == length then
    check.fail(sequence.call, "the model has added nothing to its cache")
  end
end

---@param sequences lumat.Sequence[]
return function(sequences)
  local is_used = {}
  for k, sequence in ipairs(check.argument("generate.step", "sequences", sequences, SEQUENCES)) do
    if is_used[sequence.cache] then
      check.fail("generate.step", "sequence %d has the cache of an earlier one", k)
    end
    is_used[sequence.cache] = true
  end
  for _, sequence in ipairs(sequences) do
    if not sequence.reason then
      lumat.scope(advance, sequence)
    end
  end
end
