--- nn.batches
local check = require "lumat.check"
local lumat = require "lumat"

local CALL = "nn.batches"

local OPTIONS = {
  size = { check.SIZE, 1 },
  shuffle = { check.BOOLEAN, false },
  drop_last = { check.BOOLEAN, false },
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
      matrices[k] = matrix:trans()
    elseif matrix:nrow() ~= count then
      local format = "entry %d is %s, but needs a row for each of the %d examples"
      check.fail(CALL, format, k, check.shape(matrix), count)
    end
  end
  return matrices, count
end

--- Iterates over the same few rows of each matrix: views in order, or copies if shuffled.
---@param data lumat.Matrix[] labels may be a row, and then come as columns
---@param ... { size: integer?, shuffle: boolean?, drop_last: boolean? }? the options
---@return fun(): lumat.Matrix, ...: lumat.Matrix
return function(data, ...)
  local matrices, count = by_rows(check.argument(CALL, "the data", data, LIST))
  local opts = check.options(CALL, OPTIONS, ...)
  -- Indices on the CPU are checked without a wait for the GPU.
  local order = opts.shuffle and lumat.randperm(count, { device = "cpu" })
  local total, last = opts.drop_last and count - count % opts.size or count, 0
  return function()
    local first, batch = last + 1, {}
    last = math.min(last + opts.size, total)
    for k, matrix in ipairs(first <= last and matrices or {}) do
      batch[k] = order and lumat.take_rows(matrix, order:rows(first, last))
        or matrix:rows(first, last)
    end
    return unpack(batch)
  end
end
