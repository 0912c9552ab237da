--- The ways to make one row of each sequence's states, under sentence-transformers' names.
local Batch = require "lumat.models.batch"
local lumat = require "lumat"
local placement = require "lumat.placement"

--- Each sequence's sum, over its length to some power.
---@param power number
---@return fun(states: lumat.Matrix, lengths: integer[]): lumat.Matrix
local function scaled_sum(power)
  return function(states, lengths)
    local owners, divisors = {}, {}
    for k, length in ipairs(lengths) do
      divisors[k] = length ^ power
      for _ = 1, length do
        owners[#owners + 1] = k
      end
    end
    local column = lumat.matrix(divisors, placement(states)):reshape(#lengths, 1)
    return states:sum_rows_by(owners, #lengths) / column
  end
end

---@type table<string, fun(states: lumat.Matrix, lengths: integer[]): lumat.Matrix>
local pooling = { mean = scaled_sum(1), mean_sqrt_len_tokens = scaled_sum(0.5) }

function pooling.cls(states, lengths)
  return states:take_rows((Batch.bounds(lengths)))
end

function pooling.lasttoken(states, lengths)
  return states:take_rows((select(2, Batch.bounds(lengths))))
end

function pooling.max(states, lengths)
  local rows, firsts, lasts = { states:rows(1, 0) }, Batch.bounds(lengths)
  for k, first in ipairs(firsts) do
    rows[k] = states:rows(first, lasts[k]):colmax()
  end
  return lumat.concat_rows(rows)
end

return pooling
