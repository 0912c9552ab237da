--- A Linear with a low-rank adapter: base(x) + scale·x·Aᵀ·Bᵀ, under PEFT's names.
local Dropout = require "lumat.nn.layers.dropout"
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local lumat = require "lumat"
local members = require "lumat.nn.members"

local LoraLinear = Layer.class("LoraLinear")
LoraLinear.wraps = "base_layer"

---@param base nn.Class a Linear, whose weight may be compact
---@param opts nn.LoraOptions with its defaults filled in
function LoraLinear:init(base, opts)
  local weight, rank = base.weight, assert(opts.rank)
  local dtype = check.REAL_MATRIX.accepts(weight) and weight:dtype() or "float"
  local place, outputs, inputs = { dtype = dtype, device = weight:device() }, weight:shape()
  self.base_layer, self.training = base, base.training
  self.rank, self.alpha, self.use_rslora = rank, opts.alpha, opts.use_rslora
  self.lora_dropout = Dropout(opts.dropout)
  self.lora_dropout.training = base.training
  local start = (2 * lumat.rand(rank, inputs, place) - 1) / math.sqrt(inputs)
  self.lora_A = { weight = members.parameter(start) }
  self.lora_B = { weight = members.parameter(lumat.zeros(outputs, rank, place)) }
end

---@return string
function LoraLinear:settings_text()
  return ("rank = %d, alpha = %g"):format(self.rank, self.alpha)
end

---@return number
function LoraLinear:scale()
  return self.alpha / (self.use_rslora and math.sqrt(self.rank) or self.rank)
end

---@param x lumat.Matrix
---@return lumat.Matrix
function LoraLinear:forward(x)
  local y = self.base_layer(x)
  local low = lumat.linear(self.lora_dropout(x), self.lora_A.weight)
  return y + lumat.linear(low * self:scale(), self.lora_B.weight)
end

--- The weight of a Linear that computes the same, in the adapter's dtype.
---@return lumat.Matrix
function LoraLinear:merged_weight()
  local a, b = self.lora_A.weight, self.lora_B.weight
  local base = members.as_matrix(self.base_layer.weight):to { dtype = a:dtype() }
  return base + lumat.autocast("float", lumat.mul, b, a, self:scale())
end

return LoraLinear
