--- Standardizes each column: by the batch in training, and otherwise by running averages.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local weights = require "lumat.nn.weights"

local BatchNorm = Layer.class("BatchNorm")

local OPTIONS = { eps = { check.NOT_NEGATIVE, 1e-5 }, momentum = { check.FRACTION, 0.1 } }

---@param size integer
---@param ... { eps: number?, momentum: number? }? the options
function BatchNorm:init(size, ...)
  self.size = check.argument("BatchNorm", "the size", size, check.SIZE)
  local opts = check.options("BatchNorm", OPTIONS, ...)
  self.eps, self.momentum = opts.eps, opts.momentum
  self.weight = members.parameter(lumat.ones(1, size), { dims = 1 })
  self.bias = members.parameter(lumat.zeros(1, size), { dims = 1 })
  self.running_mean = members.buffer(lumat.zeros(1, size), { dims = 1 })
  self.running_var = members.buffer(lumat.ones(1, size), { dims = 1 })
  local count = lumat.zeros(1, 1, { dtype = "int" })
  self.num_batches_tracked = members.buffer(count, { dims = 0, optional = true })
end

---@return string
function BatchNorm:settings_text()
  return tostring(self.size)
end

---@param centered lumat.Matrix
---@param variance lumat.Matrix with eps added
---@return lumat.Matrix
function BatchNorm:standardized(centered, variance)
  return lumat.mul_elem(centered, self.weight / variance:sqrt()) + self.bias
end

--- Moves all the running averages towards a batch of `count` rows, or none.
---@param count integer
---@param mean lumat.Matrix
---@param variance lumat.Matrix
function BatchNorm:track(count, mean, variance)
  local kept, unbiasing = 1 - self.momentum, count / (count - 1)
  local batches = self.num_batches_tracked + 1
  local running_var = lumat.add(self.running_var, variance, kept, self.momentum * unbiasing)
  self.running_mean:add(self.running_mean, mean, kept, self.momentum)
  self.running_var:copy(running_var)
  self.num_batches_tracked:copy(batches)
end

---@param x lumat.Matrix
---@return lumat.Matrix
function BatchNorm:forward(x)
  weights.check_input(self, x, self.weight)
  if not self.training then
    return self:standardized(x - self.running_mean, self.running_var + self.eps)
  elseif x:nrow() < 2 then
    local format = "training needs at least 2 rows, got %s; call eval(), or batch with drop_last"
    check.fail("BatchNorm", format, check.shape(x))
  end
  local mean = x:colmean()
  local centered = x - mean
  -- In units of each column's largest deviation, the variance cannot overflow.
  local unit = centered:detach():abs():colmax():clamp(1, math.huge)
  local scaled = centered / unit
  local variance = scaled:colvar(0)
  local result = self:standardized(scaled, variance + self.eps / unit / unit)
  self:track(x:nrow(), mean:detach(), lumat.mul_elem(lumat.mul_elem(variance:detach(), unit), unit))
  return result
end

return BatchNorm
