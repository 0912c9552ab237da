--- Decodes many sequences together. They join and leave between steps.
local check = require "lumat.check"
local step = require "lumat.generate.step"

local NAME = "generate.Scheduler"
local OPTIONS = { max_batch = { check.SIZE, 8 }, max_positions = { check.SIZE } }

---@class lumat.Scheduler
---@field model nn.Class
---@field max_batch integer
---@field running lumat.Sequence[]
---@field waiting lumat.Sequence[]
local Scheduler = {}
Scheduler.__index = Scheduler

---@param model nn.Class
---@return lumat.Scheduler
function Scheduler.new(model, ...)
  local self = check.options(NAME, OPTIONS, ...)
  self.model, self.running, self.waiting = model, {}, {}
  return setmetatable(self, Scheduler)
end

---@param sequence lumat.Sequence
---@return lumat.Sequence
function Scheduler:add(sequence)
  table.insert(self.waiting, sequence)
  return sequence
end

---@param sequence lumat.Sequence
function Scheduler:cancel(sequence)
  sequence.reason = sequence.reason or "cancelled"
  for _, list in ipairs { self.running, self.waiting } do
    for k = #list, 1, -1 do
      if list[k] == sequence then
        table.remove(list, k)
      end
    end
  end
end

---@return boolean
function Scheduler:is_idle()
  return #self.running + #self.waiting == 0
end

---@return lumat.Sequence[] stepped
function Scheduler:step()
  while self.waiting[1] and #self.running < self.max_batch do
    table.insert(self.running, table.remove(self.waiting, 1))
  end
  local stepped = self.running
  self.running = {}
  for _, sequence in ipairs(stepped) do
    local succeeded, problem = pcall(step, { sequence })
    if not succeeded then
      sequence.reason, sequence.error = "error", problem
    end
    self.running[#self.running + 1] = not sequence.reason and sequence or nil
  end
  return stepped
end

return Scheduler
