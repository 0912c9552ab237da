--- nn.batches
local check = require "lumat.check"
local lumat = require "lumat"

local CALL = "nn.batches"

local OPTIONS = {
  size = { check.SIZE, 1 },
  shuffle = { check.BOOLEAN, false },
  drop_last = { check.BOOLEAN, false },
  distributed = { check.BOOLEAN, false },
}

local LIST = check.kind("a list of matrices", function(value)
  return type(value) == "table" and #value > 0
end)

--- The matrices with one example to a row, and how many examples there are.
---@param data lumat.Matrix[]
---@return lumat.Matrix[], integer
local function by_rows(data)
  local matrices, longest = {}, nil
  for k = 1, table.maxn(data) do
    matrices[k] = check.argument(CALL, "entry " .. k, data[k], check.MATRIX)
    longest = longest or (data[k]:nrow() ~= 1 and data[k] or nil)
  end
  local count = longest and longest:nrow() or 1
  for k, matrix in ipairs(matrices) do
    if matrix:nrow() == 1 and matrix:ncol() == count then
      matrices[k] = matrix:trans():keep()
    elseif matrix:nrow() ~= count then
      local format = "entry %d is %s, but needs a row for each of the %d examples"
      check.fail(CALL, format, k, check.shape(matrix), count)
    end
  end
  return matrices, count
end

--- The rows from `first` to `last` of the order, which this rank takes in the next step, if any.
---@param count integer
---@param opts nn.BatchOptions
---@param rank integer
---@param ranks integer
---@return fun(): (first: integer, last: integer)
local function rank_ranges(count, opts, rank, ranks)
  local per_step, done = opts.size * ranks, 0
  local total = opts.drop_last and count - count % per_step or count
  if total > 0 and total < ranks then
    check.fail(CALL, "there are %d ranks, but examples for only %d", ranks, total)
  end
  return function()
    local start, left = done, total - done
    -- A rest that would leave some rank without an example joins the step before it.
    local taken = left < per_step + ranks and left or per_step
    done = done + taken
    return start + math.floor(taken * rank / ranks) + 1,
      start + math.floor(taken * (rank + 1) / ranks)
  end
end

--- Iterates over the same few rows of each matrix: views in order, or copies if shuffled.
---@param data lumat.Matrix[] labels may be a row, and then come as columns
---@param ... nn.BatchOptions?
---@return fun(): lumat.Matrix, ...: lumat.Matrix
return function(data, ...)
  local matrices, count, opts
  local function read_arguments(...)
    matrices, count = by_rows(check.argument(CALL, "the data", data, LIST))
    opts = check.options(CALL, OPTIONS, ...)
    return {
      ["the count of examples"] = count,
      size = opts.size,
      shuffle = opts.shuffle,
      drop_last = opts.drop_last,
    }
  end

  local given = ...
  local dist = type(given) == "table" and given.distributed and require "lumat.dist.optional"
  if dist then
    require("lumat.dist.agree")(CALL, read_arguments, ...)
  else
    read_arguments(...)
  end

  local next_range = rank_ranges(count, opts, dist and dist.rank() or 0, dist and dist.size() or 1)
  -- Indices on the CPU are checked without a wait for the GPU.
  local order = opts.shuffle and lumat.randperm(count, { device = "cpu" }):keep()
  if order and dist then
    dist.broadcast(order)
  end
  return function()
    local batch, first, last = {}, next_range()
    for k, matrix in ipairs(first <= last and matrices or {}) do
      batch[k] = order and lumat.take_rows(matrix, order:rows(first, last))
        or matrix:rows(first, last)
    end
    return unpack(batch)
  end
end
