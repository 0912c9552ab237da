--- The gradient rule of each formula that a trace can hold, in traced values.
---
--- A rule lists, for each operand, function(err, output, operands...), which gives that operand's
--- share of `err`. At kinks they choose as lumat.grad.rules does. A missing one means no gradient.
local fn = require "lumat.kernel.fn"
local traced = require "lumat.kernel.traced"

local where = fn.where

---@alias lumat.Slope fun(err: lumat.Traced, output: lumat.Traced, ...: any): lumat.Element

---@type table<string, (lumat.Slope|false)[]>
local slopes = { eq = {}, ne = {}, lt = {}, le = {}, gt = {}, ge = {}, floor = {} }

-- stylua: ignore start

local function whole(err) return err end

slopes.identity = { whole }
slopes.plus = { whole, whole }
slopes.minus = { whole, function(err) return -err end }
slopes.mul_elem = {
  function(err, _, _, b) return err * b end,
  function(err, _, a) return err * a end,
}
slopes.div_elem = {
  function(err, _, _, b) return err / b end,
  function(err, y, _, b) return -(err * y) / b end,
}
slopes.square = { function(err, _, a) return err * a * 2 end }
slopes.sqrt = { function(err, y) return err / (2 * y) end }
slopes.exp = { function(err, y) return err * y end }
slopes.log = { function(err, _, a) return err / a end }
slopes.sin = { function(err, _, a) return err * fn.cos(a) end }
slopes.cos = { function(err, _, a) return -err * fn.sin(a) end }
slopes.erf = { function(err, _, a) return err * fn.exp(-a ^ 2) * (2 / math.sqrt(math.pi)) end }
slopes.sigmoid = { function(err, y) return fn.sigmoid_grad(err, y) end }
slopes.tanh = { function(err, y) return fn.tanh_grad(err, y) end }
slopes.relu = { function(err, y) return fn.relu_grad(err, y) end }
slopes.gelu = { function(err, _, a) return fn.gelu_grad(err, a) end }
slopes.gelu_tanh = { function(err, _, a) return fn.gelu_tanh_grad(err, a) end }
slopes.softplus = { function(err, _, a) return err * fn.sigmoid(a) end }

slopes.pow = {
  function(err, _, a, p) return where(p, err * traced.apply("pow", a, p - 1) * p, 0) end,
  function(err, y, a) return where(a, err * y * fn.log(a), 0) end,
}

-- Choices

local function share_of_larger(err, a, b) return err * (fn.gt(a, b) + fn.ge(a, b)) * 0.5 end

slopes.abs = { function(err, _, a) return err * (fn.gt(a, 0) - fn.lt(a, 0)) end }
slopes.maximum = {
  function(err, _, a, b) return share_of_larger(err, a, b) end,
  function(err, _, a, b) return share_of_larger(err, b, a) end,
}
slopes.minimum = { slopes.maximum[2], slopes.maximum[1] }
slopes.clamp = {
  function(err, y, a) return where(fn.eq(a, y), err, 0) end,
  function(err, _, a, lo) return where(fn.lt(a, lo), err, 0) end,
  function(err, _, a, lo, hi) return where(fn.gt(a, hi) * fn.ge(a, lo), err, 0) end,
}
slopes.where = {
  false,
  function(err, _, cond) return where(cond, err, 0) end,
  function(err, _, cond) return where(cond, 0, err) end,
}

-- Steps of back-propagation

local function step_back(formula, curvature)
  slopes[formula] = {
    function(err, _, _, x) return fn[formula](err, x) end,
    curvature and function(err, _, e, x) return err * e * curvature(x) end,
  }
end

step_back("relu_grad")
step_back("sigmoid_grad", function(output) return 1 - 2 * output end)
step_back("tanh_grad", function(output) return -2 * output end)
step_back("gelu_grad", function(x)
  return fn.exp(x ^ 2 / -2) * (2 - x ^ 2) / math.sqrt(2 * math.pi)
end)
step_back("gelu_tanh_grad", function(x)
  local k, c = math.sqrt(8 / math.pi), 0.044715
  local gate, du = fn.sigmoid(k * x * (1 + c * x ^ 2)), k * (1 + 3 * c * x ^ 2)
  return fn.sigmoid_grad(2 * du + x * ((1 - 2 * gate) * du ^ 2 + 6 * k * c * x), gate)
end)
slopes.log_grad = slopes.div_elem

-- stylua: ignore end

return slopes
