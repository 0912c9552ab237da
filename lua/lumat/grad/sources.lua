--- The parameters of one lumat.grad. A matrix that shares elements with one counts as a use of it,
--- whenever that view was made, so parameters are known by region and not by handle.
local Region = require "lumat.grad.region"
local RegionIndex = require "lumat.grad.region_index"
local Slot = require "lumat.grad.slot"
local lumat = require("lumat.native").module
local placement = require "lumat.placement"

--- The slots of one lineage of one storage: the parameters, and these with their other views.
---@alias lumat.Family { parameters: lumat.Slot[], slots: lumat.Slot[], index: lumat.RegionIndex }

---@class lumat.Sources
---@field slot_of_key table<any, lumat.Slot>
---@field families table<number, table<number, lumat.Family>> by storage, then by lineage
local Sources = {}
Sources.__index = Sources

---@param matrix lumat.Matrix
---@return lumat.Slot
function Sources:enter(matrix)
  local region = Region.of(matrix)
  if not region then
    return Slot.new(matrix, matrix:shape())
  end
  local lineages = self.families[region.storage] or {}
  local family = lineages[region.lineage]
    or { parameters = {}, slots = {}, index = RegionIndex.new() }
  self.families[region.storage], lineages[region.lineage] = lineages, family
  local slot = family.index:at(region)
  if not slot then
    slot = Slot.new(matrix, region.nrow, region.ncol, region)
    family.index:add(region, slot)
    table.insert(family.parameters, slot)
    table.insert(family.slots, slot)
  end
  return slot
end

---@param params table<any, lumat.Matrix>
---@param keys any[] in an order that repeats, and so fixes that of the additions
---@return lumat.Sources
function Sources.new(params, keys)
  local self = setmetatable({ slot_of_key = {}, families = {} }, Sources)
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
  local lineages = region and self.families[region.storage]
  local family = region and lineages and lineages[region.lineage]
  if not (region and family) then
    return nil
  end
  local slot = family.index:at(region)
  if not slot and family.index:overlapping(region) then
    slot = Slot.new(value, region.nrow, region.ncol, region)
    table.insert(family.slots, slot)
  end
  return slot
end

--- Adds up the views' gradients in a model of their storage, and reads each parameter's there.
---@param family lumat.Family
local function join_views(family)
  local origin, limit = math.huge, 0
  for _, slot in ipairs(family.slots) do
    origin, limit = math.min(origin, slot.region.first), math.max(limit, slot.region:limit())
  end
  local total = lumat.zeros(1, limit - origin, placement(family.slots[1].matrix))
  for _, slot in ipairs(family.slots) do
    local gradient = slot.gradient
    if gradient then
      local window = slot.region:within(total, origin)
      window:add(window, gradient)
    end
  end
  for _, slot in ipairs(family.parameters) do
    slot.gradient, slot.owns_gradient = slot.region:within(total, origin):clone(), true
  end
  total:free()
end

--- No two of them share memory, so a script may change each in place.
---@return table<any, lumat.Matrix>
function Sources:gradients()
  for _, lineages in pairs(self.families) do
    for _, family in pairs(lineages) do
      if #family.slots > 1 then
        join_views(family)
      end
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
