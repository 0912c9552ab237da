--- The gradient rule of every native call, under the call's name.
---
--- backward(step, grad, arguments...) turns the gradient of the output into those of all arguments.
--- `step` has the `output`, what the rule `saved`, and `needs[k]` for each argument whose gradient
--- is wanted. The tape sums a gradient over what was broadcast, and repeats it over what was
--- reduced. It may change or free any returned matrix but `grad` that has no other handle or view.
local core = require "lumat.native"
local gradient_placement = require "lumat.grad.placement"
local mask_at = require "lumat.grad.rules.mask_at"
local placement = require "lumat.placement"

local lumat, internal, methods = core.module, core.internal, core.matrix_methods
local times = lumat.mul_grad -- in which 0 times NaN is 0
local where = lumat.where

---@class lumat.Rule
---@field backward? fun(step: lumat.Step, grad: any, ...: any): ...: any
---@field save? fun(second_result: any, ...: any): table what to keep of the forward pass
---@field hides_second_result? boolean while recording, the call has one that is only for `save`
---@field constant_argument? integer the position of one that gets no gradient, such as indices
---@field option_input? string an option that is a matrix, which counts as a further argument
---@field first_input? integer 1 unless given; arguments before it hold no matrix and never change
---@field of_list? boolean the call takes a list of inputs, and `backward` returns a list
---@field view? function in place of `backward`: takes the same view of the input's gradient
---@field replay? fun(step: any) in place of `backward`, for a step without an output of its own
---@field reads_only_shapes? boolean so the inputs may be overwritten afterwards
---@field activation? { gradient: string, reads_output: boolean } for a product that follows it
---@field measures? fun(...: any): boolean whether the second result is statistics of the input
---@field runs_script? boolean `backward` is the script's, which may keep what it makes
---@field constant? boolean marks a call whose results have no gradient
---@field refusal? string marks a call that would lose a gradient

---@type table<string, lumat.Rule>
local rules = {}

local CPU_DOUBLES = { dtype = "double", device = "cpu" }

---@param names string
---@param rule lumat.Rule
local function mark(names, rule)
  for name in names:gmatch("%S+") do
    rules[name] = rule
  end
end

---@param names string
---@param backward fun(step: lumat.Step, grad: lumat.Matrix, ...: any): ...: any
---@param rule? lumat.Rule its other fields
local function define(names, backward, rule)
  rule = rule or {}
  rule.backward = backward
  mark(names, rule)
end

-- Calls without a gradient

mark(
  [[rowargmax rowargmin colargmax colargmin rowsample searchsorted onehot detach get item totable
    create nrow ncol shape dtype device stride data keep count save save_stats
    is_matrix __tostring quantize dequantize holders shape_and_holders locate
    is_recording program]],
  { constant = true }
)
mark("sum abssum mean max min norm", {
  refusal = "a Lua number has no gradient; use allsum, allmean or a row or column reduction, "
    .. "or for a constant call it on m:detach()",
})
mark("colstats update", {
  refusal = "statistics have no gradient; use colmean and colstd, or give it m:detach()",
})

-- stylua: ignore start

-- Copies and views

local function unchanged(_, grad) return grad end

define("clone", unchanged)
define("to", function(_, grad, a) return grad:to(gradient_placement(a)) end)
define("trans", function(_, grad) return grad:trans() end)
for _, name in ipairs { "row", "col", "rows", "cols", "reshape" } do
  rules[name] = { view = methods[name] }
end

-- Elementwise

local elementwise = require "lumat.derivatives"(lumat)
for _, name in ipairs(internal.operations) do
  rules[name] = rules[name] or elementwise[name]
end
rules.__add, rules.__sub = elementwise.plus, elementwise.minus
rules.__div, rules.__pow = elementwise.div_elem, elementwise.pow

local function scaled(grad, factor) return (factor or 1) == 1 and grad or grad * factor end

define("__unm", function(_, grad) return -grad end)
define("add", function(step, grad, _, _, alpha, beta)
  return step.needs[1] and scaled(grad, alpha), step.needs[2] and scaled(grad, beta)
end, { reads_only_shapes = true })

-- Products

local function flipped(flag) return flag == "T" and "N" or "T" end

local function product(step, grad, a, b, alpha, _, ta, tb)
  local mul = lumat.mul
  local of_a = step.needs[1]
    and (ta == "T" and mul(b, grad, alpha, 0, tb, "T") or mul(grad, b, alpha, 0, "N", flipped(tb)))
  local of_b = step.needs[2]
    and (tb == "T" and mul(grad, a, alpha, 0, "T", ta) or mul(a, grad, alpha, 0, flipped(ta), "N"))
  return of_a, of_b
end

define("mul", product)
define("__mul", function(step, grad, a, b)
  local is_scaling = type(a) == "number" or type(b) == "number"
  return (is_scaling and elementwise.mul_elem.backward or product)(step, grad, a, b)
end)

-- Reductions

--- grad / y for a step whose output y is a square root. At 0 its derivative counts as 0.
local function over_root(step, grad)
  return where(step.output, lumat.log_grad(grad, step.output), 0)
end

for axis, count in pairs { row = methods.ncol, col = methods.nrow } do
  local function half_var_derivative(a, ddof)
    return (a - lumat[axis .. "mean"](a)) / (count(a) - (ddof or 1))
  end
  local function to_first_extreme(find)
    return function(_, grad, a) return where(mask_at(a, find(a), axis), grad, 0) end
  end
  define(axis .. "sum", unchanged)
  define(axis .. "mean", function(_, grad, a) return grad / count(a) end)
  define(axis .. "max", to_first_extreme(lumat[axis .. "argmax"]))
  define(axis .. "min", to_first_extreme(lumat[axis .. "argmin"]))
  define(axis .. "var", function(_, grad, a, ddof)
    return times(2 * grad, half_var_derivative(a, ddof))
  end)
  define(axis .. "std", function(step, grad, a, ddof)
    return times(over_root(step, grad), half_var_derivative(a, ddof))
  end)
  define(axis .. "norm", function(step, grad, a) return times(over_root(step, grad), a) end)
end
define("allsum", unchanged)
define("allmean", function(_, grad, a) return grad / (a:nrow() * a:ncol()) end)
-- A row of nothing but -inf has no softmax, and no element of it counts.
define("logsumexp", function(step, grad, a)
  return where(lumat.eq(step.output, -math.huge), 0, times(grad, a:softmax()))
end)

-- Along rows

for axis, take in pairs { row = lumat.take_cols, col = lumat.take_rows } do
  define(axis .. "cumsum", function(_, grad)
    local count = axis == "row" and grad:ncol() or grad:nrow()
    local backwards = -lumat.arange(-count, -1, CPU_DOUBLES)
    return take(lumat[axis .. "cumsum"](take(grad, backwards)), backwards)
  end)
end
define("softmax", function(step, grad) return lumat.softmax_grad(grad, step.output) end)
define("logsoftmax", function(step, grad) return grad - times(step.output:exp(), grad:rowsum()) end)
define("softmax_grad", function(step, grad, g, y)
  return step.needs[1] and lumat.softmax_grad(grad, y),
    step.needs[2] and times(grad, g - times(g, y):rowsum()) - times(g, times(grad, y):rowsum())
end)
define("rowsort rowtopk", function(step, grad, a)
  local nrow, ncol = a:shape()
  local row_starts = lumat.arange(0, nrow - 1, placement(a, "double")):trans() * ncol
  local places = step.saved.columns + row_starts:to { dtype = "int" }
  local count = nrow * grad:ncol()
  local flat = grad:clone():reshape(count, 1)
  return lumat.sum_rows_by(flat, places:reshape(count, 1), nrow * ncol):reshape(nrow, ncol)
end, { save = function(columns) return { columns = columns } end })

-- Rearranging

for axis, size_of in pairs { rows = methods.nrow, cols = methods.ncol } do
  define("concat_" .. axis, function(step, grad)
    local gradients, last = {}, 0
    for k, part in ipairs(step) do
      gradients[k] = methods[axis](grad, last + 1, last + size_of(part))
      last = last + size_of(part)
    end
    return gradients
  end, { of_list = true, reads_only_shapes = true })
end

local function by_indices(name, backward) define(name, backward, { constant_argument = 2 }) end

by_indices("take_rows", function(_, grad, a, idx) return lumat.sum_rows_by(grad, idx, a:nrow()) end)
by_indices("take_cols", function(_, grad, a, idx)
  return lumat.sum_rows_by(grad:trans(), idx, a:ncol()):trans()
end)
by_indices("sum_rows_by", function(_, grad, _, idx) return lumat.take_rows(grad, idx) end)
by_indices("pick", function(_, grad, a, idx)
  return where(lumat.onehot(idx, a:ncol(), placement(a)), grad, 0)
end)
define("rearrange_frm", function(_, grad, a, count) return grad:rearrange_frm(a:ncol() / count) end)
define("expand_frm", function(_, grad, a, context)
  local nrow, frames = a:nrow(), 2 * context + 1
  local centres = lumat.arange(1, nrow, CPU_DOUBLES):trans()
  local offsets = lumat.arange(-context, context, CPU_DOUBLES)
  local origins = lumat.empty(nrow, frames, CPU_DOUBLES):add(centres, offsets):clamp(1, nrow)
  local one_frame_a_row = grad:clone():reshape(nrow * frames, a:ncol())
  return lumat.sum_rows_by(one_frame_a_row, origins:reshape(1, nrow * frames), nrow)
end)

-- Kernels written in Lua. The kernel is the call's first argument.

define("kernel kernel:rowsum kernel:colsum kernel:allsum", function(step, grad, ...)
  local gradients = {}
  for k = 2, step.n do
    gradients[k] = step.needs[k] and require "lumat.kernel.gradient"(k - 1, grad, ...)
  end
  return unpack(gradients, 1, step.n)
end, { first_input = 2 })

-- stylua: ignore end

for family in ("attention convolution linear normalize sequences training"):gmatch("%S+") do
  for name, rule in pairs(require("lumat.grad.rules." .. family)) do
    rules[name] = rule
  end
end
require("lumat.grad.unused_rows").extend(rules)

return rules
