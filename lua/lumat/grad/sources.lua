--- The parameters of one lumat.grad. A matrix that shares elements with one counts as a use of it,
--- whenever that view was made, so parameters are known by region and not by handle.
local Region = require "lumat.grad.region"
local RegionIndex = require "lumat.grad.region_index"
local Slot = require "lumat.grad.slot"
local lumat = require("lumat.native").module
local placement = require "lumat.placement"

---@class lumat.Sources
---@field slot_of_key table<any, lumat.Slot>
---@field parameters table<number, lumat.RegionIndex> their slots, by lineage
---@field families table<lumat.Slot, lumat.Slot[]> slots that share a storage, under the first
local Sources = {}
Sources.__index = Sources

---@param matrix lumat.Matrix
---@param region lumat.Region
---@param index lumat.RegionIndex the parameters of its lineage
---@return lumat.Slot
function Sources:new_slot(matrix, region, index)
  local slot = Slot.init({ region = region }, matrix, region.nrow, region.ncol)
  local first = index:first_of_storage(region)
  if first then
    self.families[first] = self.families[first] or { first }
    table.insert(self.families[first], slot)
  end
  return slot
end

---@param matrix lumat.Matrix
---@return lumat.Slot
function Sources:enter(matrix)
  local region = Region.of(matrix)
  if not region then
    return Slot.init({}, matrix, matrix:shape())
  end
  local index = self.parameters[region.lineage] or RegionIndex.new()
  self.parameters[region.lineage] = index
  local slot = index:at(region)
  if not slot then
    slot = self:new_slot(matrix, region, index)
    index:add(region, slot)
  end
  return slot
end

---@param params table<any, lumat.Matrix>
---@param keys any[] in an order that repeats, and so fixes that of the additions
---@return lumat.Sources
function Sources.new(params, keys)
  local self = setmetatable({ slot_of_key = {}, parameters = {}, families = {} }, Sources)
  for _, key in ipairs(keys) do
    self.slot_of_key[key] = self:enter(params[key])
  end
  return self
end

--- A slot for a value that shares elements with a parameter.
---@param value any
---@return lumat.Slot?
function Sources:slot_for(value)
  local region = Region.of(value)
  local index = region and self.parameters[region.lineage]
  if region and index and index:overlapping(region) then
    return index:at(region) or self:new_slot(value, region, index)
  end
end

--- Adds up the gradients of a family in a model of its storage.
---@param family lumat.Slot[]
---@return lumat.Matrix total a row
---@return number origin the element of the storage at which it starts
local function joined(family)
  local origin, limit = math.huge, 0
  for _, slot in ipairs(family) do
    origin, limit = math.min(origin, slot.region.first), math.max(limit, slot.region:limit())
  end
  local total = lumat.zeros(1, limit - origin, placement(family[1].output))
  for _, slot in ipairs(family) do
    local gradient = slot.gradient
    if gradient then
      local window = slot.region:within(total, origin)
      window:add(window, gradient)
    end
  end
  return total, origin
end

--- No two of them share memory, so a script may change each in place.
---@return table<any, lumat.Matrix>
function Sources:gradients()
  for _, family in pairs(self.families) do
    local total, origin = joined(family)
    for _, slot in ipairs(family) do
      slot.gradient, slot.owns_gradient = slot.region:within(total, origin), false
    end
  end
  local gradients = {}
  for key, slot in pairs(self.slot_of_key) do
    gradients[key] = slot:own_gradient()
    slot.owns_gradient = false
  end
  return gradients
end

return Sources
