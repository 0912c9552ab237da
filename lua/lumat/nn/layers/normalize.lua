--- Scales each column by fixed statistics, such as those of the training set.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local lumat = require "lumat"

local Normalize = Layer.class("Normalize")

local MODE = check.one_of { "mean", "meanvar", "minmax" }
local OPTIONS = { mode = { MODE, "meanvar" }, ddof = { check.NOT_NEGATIVE, 1 } }

---@param stats lumat.Stats
---@param ... { mode: string?, ddof: number? }? the options
function Normalize:init(stats, ...)
  self.stats = check.argument("Normalize", "stats", stats, check.STATS)
  local opts = check.options("Normalize", OPTIONS, ...)
  self.mode, self.ddof = opts.mode, opts.ddof
end

---@return string
function Normalize:settings_text()
  return ("%d, %s"):format(self.stats:ncol(), self.mode)
end

---@param x lumat.Matrix
---@return lumat.Matrix
function Normalize:forward(x)
  return (lumat.normalize(x, { stats = self.stats, mode = self.mode, ddof = self.ddof }))
end

return Normalize
