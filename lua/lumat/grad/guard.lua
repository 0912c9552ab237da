--- Keeps what the backward pass will read from being overwritten or freed. It catches up with the
--- tape's steps only when it is asked.
local Region = require "lumat.grad.region"
local RegionIndex = require "lumat.grad.region_index"

---@class lumat.Guard
---@field steps lumat.Step[]
---@field steps_seen integer
---@field handles table<any, boolean> true if the elements are read, and false if only the shape is
---@field unlocated any[] handles that are read, and not yet in `regions`
---@field regions lumat.RegionIndex
---@field outer? lumat.Guard that of an enclosing tape
local Guard = {}
Guard.__index = Guard

---@param params lumat.Matrix[]
---@param steps lumat.Step[] the tape's, which go on growing
---@return lumat.Guard
function Guard.new(params, steps)
  local self =
    { steps = steps, steps_seen = 0, handles = {}, unlocated = {}, regions = RegionIndex.new() }
  setmetatable(self, Guard)
  for _, matrix in ipairs(params) do
    self:protect(matrix, true)
  end
  return self
end

---@param value any a matrix, or a table that may hold some
---@param is_read boolean
function Guard:protect(value, is_read)
  local kind = type(value)
  if kind ~= "userdata" and kind ~= "table" or self.handles[value] then
    return
  end
  self.handles[value] = is_read or kind == "table"
  if kind == "userdata" then
    self.unlocated[#self.unlocated + 1] = is_read and value or nil
    return
  end
  for _, entry in next, value do
    self:protect(entry, true)
  end
end

function Guard:protect_new_steps()
  for position = self.steps_seen + 1, #self.steps do
    local step = self.steps[position]
    self:protect(step.output, true)
    for k = step.rule.first_input or 1, step.n do
      self:protect(step[k], not step.rule.reads_only_shapes)
    end
    self:protect(step.saved, true)
  end
  self.steps_seen = #self.steps
end

---@param matrix any
---@return boolean
function Guard:forbids_freeing(matrix)
  self:protect_new_steps()
  return self.handles[matrix] ~= nil or self.outer ~= nil and self.outer:forbids_freeing(matrix)
end

---@param matrix any
---@return boolean
function Guard:forbids_writing(matrix)
  self:protect_new_steps()
  for _, handle in ipairs(self.unlocated) do
    local region = Region.of(handle)
    if region and not self.regions:at(region) then
      self.regions:add(region, true)
    end
  end
  self.unlocated = {}
  local written = Region.of(matrix)
  return written ~= nil and self.regions:overlapping(written) ~= nil
    or self.outer ~= nil and self.outer:forbids_writing(matrix)
end

return Guard
