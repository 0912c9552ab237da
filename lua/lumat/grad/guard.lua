--- Keeps what the backward pass will read from being overwritten or freed.
local Region = require "lumat.grad.region"

---@class lumat.Guard
---@field handles table<any, boolean>
---@field unlocated any[] located only at the next write, since most tapes see none
---@field regions table<number, lumat.Region[]> by storage
local Guard = {}
Guard.__index = Guard

---@return lumat.Guard
function Guard.new()
  return setmetatable({ handles = {}, unlocated = {}, regions = {} }, Guard)
end

---@param value any ignored unless it is a matrix
---@param is_read boolean false if only its shape is needed
function Guard:keep(value, is_read)
  if type(value) ~= "userdata" or self.handles[value] then
    return
  end
  self.handles[value] = is_read
  if is_read then
    table.insert(self.unlocated, value)
  end
end

---@param matrix any
---@return boolean
function Guard:forbids_freeing(matrix)
  return self.handles[matrix] ~= nil
end

---@param matrix any
---@return boolean
function Guard:forbids_writing(matrix)
  for _, kept in ipairs(self.unlocated) do
    local region = Region.of(kept)
    if region then
      self.regions[region.storage] = self.regions[region.storage] or {}
      table.insert(self.regions[region.storage], region)
    end
  end
  self.unlocated = {}
  local written = Region.of(matrix)
  if not written then
    return false
  end
  for _, region in ipairs(self.regions[written.storage] or {}) do
    if region:overlaps(written) then
      return true
    end
  end
  return false
end

return Guard
