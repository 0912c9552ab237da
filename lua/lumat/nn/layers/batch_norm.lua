--- Standardizes each column: by the batch in training, and otherwise by running averages.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local check_input = require "lumat.nn.layers.check_input"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local placement = require "lumat.placement"

local BatchNorm = Layer.class("BatchNorm")

local OPTIONS = { eps = { check.NOT_NEGATIVE, 1e-5 }, momentum = { check.FRACTION, 0.1 } }

---@param size integer
---@param ... { eps: number?, momentum: number? }? the options
function BatchNorm:init(size, ...)
  self.size = check.argument(self.class_name, "the size", size, check.SIZE)
  local opts = check.options(self.class_name, OPTIONS, ...)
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

--- Moves all the running averages towards a batch of `count` values in each channel, or none.
---@param count integer
---@param moments lumat.Matrix
function BatchNorm:track(count, moments)
  local kept, unbiasing = 1 - self.momentum, count / (count - 1)
  local batch = moments:to(placement(self.running_mean))
  local batches = self.num_batches_tracked + 1
  local running_var = lumat.add(self.running_var, batch:row(2) ^ 2, kept, self.momentum * unbiasing)
  self.running_mean:add(self.running_mean, batch:row(1), kept, self.momentum)
  self.running_var:copy(running_var)
  self.num_batches_tracked:copy(batches)
end

--- For an input whose rows are one or more pixels.
---@param x lumat.Matrix
---@return lumat.Matrix
function BatchNorm:standardized(x)
  if not self.training then
    -- Copies, since a later call in training changes the averages, which a gradient may yet need.
    local mean, var = self.running_mean:clone(), self.running_var:clone()
    return (x:batch_norm(self.weight, self.bias, self.eps, mean, var))
  end
  local count = x:nrow() * x:ncol() / self.size
  if count < 2 then
    local format = "training needs at least 2 rows, got %s; call eval(), or batch with drop_last"
    check.fail(self.class_name, format, check.shape(x))
  end
  local result, moments = x:batch_norm(self.weight, self.bias, self.eps)
  self:track(count, moments)
  return result
end

---@param x lumat.Matrix
---@return lumat.Matrix
function BatchNorm:forward(x)
  check_input(self, x, self.weight)
  return self:standardized(x)
end

return BatchNorm
