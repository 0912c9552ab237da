--- T5's relative positions: each head adds a trained number to a score, by the bucket into which
--- the distance from the query to the key falls.
local nn = require "lumat.nn"
local weights = require "lumat.nn.weights"

local PositionBias = nn.class("PositionBias")

---@class lumat.BucketOptions
---@field count integer
---@field max_distance integer from which on all distances share a bucket
---@field causal? boolean whether all buckets are for earlier keys, or else half of them

--- Half of the buckets hold one distance each, and the others grow in a geometric series.
---@param distance integer
---@param count integer
---@param max_distance integer
---@return integer bucket from 0
local function bucket_of(distance, count, max_distance)
  local exact = math.floor(count / 2)
  if distance < exact then
    return distance
  end
  local steps = math.log(distance / exact) / math.log(max_distance / exact) * (count - exact)
  return math.min(exact + math.floor(steps + 1e-9), count - 1) -- a whole number may round down
end

---@param heads integer
---@param opts lumat.BucketOptions
function PositionBias:init(heads, opts)
  local reach, count = opts.max_distance, opts.causal and opts.count or math.floor(opts.count / 2)
  self.weight, self.buckets = weights.normal(opts.count, heads), {}
  for distance = -reach, reach do
    local bucket = bucket_of(math.abs(distance), count, reach)
    bucket = distance <= 0 and bucket or opts.causal and 0 or count + bucket
    self.buckets[reach + distance + 1] = bucket + 1
  end
end

--- Attention's option `bias`.
---@return lumat.Matrix
function PositionBias:forward()
  return self.weight:take_rows(self.buckets):trans()
end

return PositionBias
