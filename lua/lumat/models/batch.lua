--- What a model is called with: ids, and how they are cut into sequences.
local check = require "lumat.check"

---@class lumat.Batch
---@field ids lumat.Indices
---@field lengths integer[]
---@field first integer|integer[] the position at which all sequences start, or each
---@field geometry? integer[]
---@field cache? nn.KVCache
---@field places? lumat.Places in the stead of a cache, for several sequences
---@field last? boolean whether only each sequence's last row is wanted
---@field cls? boolean the same for its first row
---@field position_bias? lumat.Matrix
---@field types? lumat.Indices
---@field memory? lumat.LayerMemory[]
local Batch = {}
Batch.__index = Batch

Batch.INDICES = check.kind("a list or a matrix of whole numbers", function(ids)
  return type(ids) == "table" or check.is_live_matrix(ids)
end)

---@param ids lumat.Indices
---@return integer
function Batch.count_of(ids)
  return type(ids) == "table" and #ids or ids:nrow() * ids:ncol()
end

--- Checks the arguments of a model's forward. The lengths may come before the options, as
--- nn.Sequential gives them, and are then also the `geometry` to hand on.
---@param call string
---@param context integer the most positions
---@param known lumat.OptionList
---@param ids lumat.Indices
---@return lumat.Batch
function Batch.new(call, context, known, ids, ...)
  local count = Batch.count_of(check.argument(call, "ids", ids, Batch.INDICES))
  local second = ...
  local geometry = type(second) == "table" and second[1] ~= nil and second or nil
  local opts_position = (geometry or second == nil) and 2 or 1
  local self = setmetatable(check.options(call, known, select(opts_position, ...)), Batch)
  if geometry and self.lengths then
    check.fail(call, "the lengths are given twice")
  end
  self.ids, self.geometry, self.lengths = ids, geometry, geometry or self.lengths or { count }
  self.first = self.places and self.places.first or self.cache and self.cache:length() + 1 or 1
  if self.cache and #self.lengths ~= 1 then
    check.fail(call, "a cache holds one sequence, but lengths has %d", #self.lengths)
  end
  local total = 0
  for k, length in ipairs(self.lengths) do
    total = total + check.argument(call, "each length", length, check.COUNT)
    if self:first_of(k) - 1 + length > context then
      local format = "a sequence has %d tokens, but the model's context is %d"
      check.fail_because("full_context", call, format, self:first_of(k) - 1 + length, context)
    elseif length == 0 and (self.cls or self.last) then
      check.fail(
        call,
        "sequence %d is empty, so it has no %s id",
        k,
        self.cls and "first" or "last"
      )
    end
  end
  if total ~= count then
    check.fail(call, "the lengths sum to %d, but there are %d ids", total, count)
  end
  return self
end

--- A batch of equally long sequences whose rows do not come from ids.
---@param length integer
---@param count? integer 1 unless given
---@return lumat.Batch
function Batch.of_length(length, count)
  local lengths = {}
  for k = 1, count or 1 do
    lengths[k] = length
  end
  return setmetatable({ lengths = lengths, first = 1 }, Batch)
end

--- The position at which a sequence starts.
---@param k integer
---@return integer
function Batch:first_of(k)
  return type(self.first) == "table" and self.first[k] or self.first --[[@as integer]]
end

--- Each row's position within its sequence.
---@param offset? integer to add
---@return integer[]
function Batch:positions(offset)
  local positions = {}
  for k, length in ipairs(self.lengths) do
    for position = self:first_of(k), self:first_of(k) + length - 1 do
      positions[#positions + 1] = position + (offset or 0)
    end
  end
  return positions
end

--- The rows at which the sequences start, and those at which they end.
---@param lengths integer[]
---@return integer[] firsts, integer[] lasts
function Batch.bounds(lengths)
  local firsts, lasts = {}, {}
  for k, length in ipairs(lengths) do
    firsts[k] = (lasts[k - 1] or 0) + 1
    lasts[k] = firsts[k] + length - 1
  end
  return firsts, lasts
end

--- The rows whose last states are wanted, unless all are.
---@return integer[]?
function Batch:wanted_rows()
  if self.cls or self.last then
    local firsts, lasts = Batch.bounds(self.lengths)
    return self.cls and firsts or lasts
  end
end

return Batch
