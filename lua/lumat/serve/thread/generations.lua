--- The runner for generate and chat, whose sequences the scheduler decodes together.
local messages = require "lumat.serve.messages"

---@class lumat.GenerationRunner: lumat.Runner
---@field package model nn.Class
---@field package scheduler? lumat.Scheduler if the model writes text
---@field package writing table<lumat.Sequence, { job: lumat.TakenJob, pieces: string[] }>
local Generations = {}
Generations.__index = Generations

---@param model nn.Class
---@param opts table for the scheduler
---@return lumat.GenerationRunner
function Generations.new(model, opts)
  local scheduler = model.sequence and require("lumat.generate").Scheduler(model, opts)
  return setmetatable({ model = model, scheduler = scheduler, writing = {} }, Generations)
end

function Generations:takes(method)
  return (method == "generate" or method == "chat") and self.model[method] ~= nil
end

function Generations:add(job, ...)
  local sequence = self.model:sequence(...)
  self.scheduler:add(sequence)
  self.writing[sequence] = { job = job, pieces = {} }
  job:send("")
end

function Generations:is_idle()
  return next(self.writing) == nil
end

---@param self lumat.GenerationRunner
---@param sequence lumat.Sequence
local function report(self, sequence)
  local job, pieces = self.writing[sequence].job, self.writing[sequence].pieces
  local piece = sequence:read()
  if piece ~= "" then
    pieces[#pieces + 1] = piece
    job:send(piece)
  end
  if sequence.reason == "error" then
    job:fail(tostring(sequence.error))
  elseif sequence.reason then
    job:finish(
      messages.pack(sequence.call, table.concat(pieces), sequence.reason, sequence:usage())
    )
  end
  if sequence.reason then
    self.writing[sequence] = nil
  end
end

function Generations:step()
  for sequence, entry in pairs(self.writing) do
    if not entry.job:is_wanted() then
      self.scheduler:cancel(sequence)
      self.writing[sequence] = nil
    end
  end
  for _, sequence in ipairs(self.scheduler:step()) do
    report(self, sequence)
  end
end

return Generations
