--- The gradient rule of every native call, under the call's name.
---
--- A rule lists a function for each input: function(err, output, arguments...) turns the gradient
--- of the output into that input's share. It runs only if the input depends on the parameters. The
--- tape sums a share over what was broadcast and repeats it over what was reduced.
local core = require "lumat.native"
local placement = require "lumat.placement"

local lumat, internal, methods = core.module, core.internal, core.matrix_methods
local times, where = lumat.mul_elem, lumat.where

---@class lumat.Rule
---@field [integer] (fun(err: lumat.Matrix, output: lumat.Matrix, ...: any): lumat.Matrix)|false
---@field prepare? fun(second_result: any, ...: any): ... the arguments to keep for those functions
---@field of_list? fun(err: lumat.Matrix, list: lumat.Matrix[]): lumat.Matrix[] for a list of inputs
---@field view? function takes the same view of the input's gradient
---@field reads_only_shapes? boolean so the inputs may be overwritten afterwards
---@field measures? fun(...: any): boolean whether the second result is statistics of the input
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

-- Calls without a gradient

mark(
  [[eq ne lt le gt ge rowargmax rowargmin colargmax colargmin rowsample searchsorted onehot
    detach get item totable create nrow ncol shape dtype device stride data count save save_stats
    is_matrix __tostring holders locate is_recording program]],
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

local function unchanged(err) return err end
local function negated(err) return -err end

rules.clone = { unchanged }
rules.to = { function(err, _, a) return err:to(placement(a)) end }
rules.trans = { function(err) return err:trans() end }
for _, name in ipairs { "row", "col", "rows", "cols", "reshape" } do
  rules[name] = { view = methods[name] }
end

-- Elementwise, of one input

local function power(err, _, a, p) return p == 0 and err * 0 or times(err, a ^ (p - 1)) * p end

rules.__unm = { negated }
rules.exp = { function(err, y) return times(err, y) end }
rules.log = { function(err, _, a) return lumat.log_grad(err, a) end }
rules.sqrt = { function(err, y) return err / (2 * y) end }
rules.abs = { function(err, _, a) return times(err, lumat.gt(a, 0) - lumat.lt(a, 0)) end }
rules.pow = { power }
rules.__pow = rules.pow
rules.clamp = { function(err, y, a) return where(lumat.eq(a, y), err, 0) end }
rules.sigmoid = { function(err, y) return lumat.sigmoid_grad(err, y) end }
rules.tanh = { function(err, y) return lumat.tanh_grad(err, y) end }
rules.relu = { function(err, y) return lumat.relu_grad(err, y) end }
rules.gelu = { function(err, _, a) return lumat.gelu_grad(err, a) end }
rules.gelu_tanh = { function(err, _, a) return lumat.gelu_tanh_grad(err, a) end }
rules.softplus = { function(err, _, a) return times(err, a:sigmoid()) end }

-- Elementwise, of several inputs

local function scaled(err, factor) return (factor or 1) == 1 and err or err * factor end

--- Equal inputs get half each.
local function if_larger(err, a, b) return times(err, lumat.gt(a, b) + lumat.ge(a, b)) * 0.5 end

rules.__add = { unchanged, unchanged, reads_only_shapes = true }
rules.__sub = { unchanged, negated, reads_only_shapes = true }
rules.add = {
  function(err, _, _, _, alpha) return scaled(err, alpha) end,
  function(err, _, _, _, _, beta) return scaled(err, beta) end,
  reads_only_shapes = true,
}
rules.mul_elem = {
  function(err, _, _, b) return times(err, b) end,
  function(err, _, a) return times(err, a) end,
}
rules.div_elem = {
  function(err, _, _, b) return err / b end,
  function(err, y, _, b) return -times(err, y) / b end,
}
rules.__div = rules.div_elem
rules.maximum = {
  function(err, _, a, b) return if_larger(err, a, b) end,
  function(err, _, a, b) return if_larger(err, b, a) end,
}
rules.minimum = { rules.maximum[2], rules.maximum[1] }
rules.where = {
  false,
  function(err, _, cond) return where(cond, err, 0) end,
  function(err, _, cond) return where(cond, 0, err) end,
}

-- Products

local function flipped(flag) return flag == "T" and "N" or "T" end

rules.mul = {
  function(err, _, _, b, alpha, _, ta, tb)
    if ta == "T" then return lumat.mul(b, err, alpha, 0, tb, "T") end
    return lumat.mul(err, b, alpha, 0, "N", flipped(tb))
  end,
  function(err, _, a, _, alpha, _, ta, tb)
    if tb == "T" then return lumat.mul(err, a, alpha, 0, "T", ta) end
    return lumat.mul(a, err, alpha, 0, flipped(ta), "N")
  end,
}
rules.__mul = {
  function(err, y, a, b) return type(b) == "number" and err * b or rules.mul[1](err, y, a, b) end,
  function(err, y, a, b) return type(a) == "number" and err * a or rules.mul[2](err, y, a, b) end,
}

-- Reductions

--- 1 where `positions`, a column or a row, points into `a`, and otherwise 0.
local function marked(a, positions, axis)
  local count = axis == "row" and a:ncol() or a:nrow()
  local numbers = lumat.arange(1, count, placement(a, "int"))
  local flags = lumat.empty(a:nrow(), a:ncol(), placement(a, "float"))
  return flags:eq(positions, axis == "row" and numbers or numbers:trans())
end

--- err / y for the root y, which at 0 counts as flat.
local function over_root(err, y) return where(y, err / y, 0) end

for axis, count in pairs { row = methods.ncol, col = methods.nrow } do
  local function slope(a, ddof) return (a - lumat[axis .. "mean"](a)) / (count(a) - (ddof or 1)) end
  local function first_extreme(find)
    return { function(err, _, a) return where(marked(a, find(a), axis), err, 0) end }
  end
  rules[axis .. "sum"] = { unchanged }
  rules[axis .. "mean"] = { function(err, _, a) return err / count(a) end }
  rules[axis .. "max"] = first_extreme(lumat[axis .. "argmax"])
  rules[axis .. "min"] = first_extreme(lumat[axis .. "argmin"])
  rules[axis .. "var"] = { function(err, _, a, ddof) return times(2 * err, slope(a, ddof)) end }
  rules[axis .. "std"] = {
    function(err, y, a, ddof) return times(over_root(err, y), slope(a, ddof)) end,
  }
  rules[axis .. "norm"] = { function(err, y, a) return times(over_root(err, y), a) end }
end
rules.allsum = { unchanged }
rules.allmean = { function(err, _, a) return err / (a:nrow() * a:ncol()) end }
rules.logsumexp = { function(err, _, a) return times(err, a:softmax()) end }

-- Along rows

local function mirrored(a)
  return lumat.take_rows(a:trans(), -lumat.arange(-a:ncol(), -1, CPU_DOUBLES)):trans()
end

rules.softmax = { function(err, y) return lumat.softmax_grad(err, y) end }
rules.logsoftmax = { function(err, y) return err - times(y:exp(), err:rowsum()) end }
rules.rowcumsum = { function(err) return mirrored(mirrored(err):rowcumsum()) end }
rules.cross_entropy = {
  function(err, _, logits, labels) return internal.cross_entropy_grad(err, logits, labels) end,
}
rules.layer_norm = {
  function(err, _, a, gain, _, eps) return internal.layer_norm_grad(err, a, gain, eps) end,
  function(err, _, a, _, _, eps)
    return lumat.layer_norm(a, err, lumat.zeros(1, a:ncol(), placement(a)), eps)
  end,
  unchanged,
}
rules.rowsort = {
  function(err, _, a, columns)
    local nrow, ncol = a:shape()
    local row_starts = lumat.arange(0, nrow - 1, placement(a, "double")):trans() * ncol
    local places = (columns + row_starts:to { dtype = "int" }):reshape(nrow * err:ncol(), 1)
    local flat = err:clone():reshape(places:nrow(), 1)
    return lumat.sum_rows_by(flat, places, nrow * ncol):reshape(nrow, ncol)
  end,
  prepare = function(columns, a) return a, columns end,
}
rules.rowtopk = rules.rowsort

-- Along columns

--- What normalize multiplied each centred column by.
local function gain_of(stats, mode, ddof)
  local mean, least, most = stats:mean(), stats:min(), stats:max()
  local spread = mode == "mean" and 1
    or mode == "minmax" and lumat.maximum(most - mean, mean - least)
    or stats:var(ddof):sqrt()
  return where(lumat.eq(least, most), 1, 1 / spread)
end

local function measures_input(_, opts) return not (opts and opts.stats) end

rules.normalize = {
  function(err, y, _, gain, mode, ddof, is_measured)
    if not is_measured then return times(err, gain) end
    local along_y = times(y, times(err, y):colsum())
    if mode == "meanvar" then
      err = err - along_y / (y:nrow() - ddof)
    elseif mode == "minmax" then
      err = err - where(marked(y, y:abs():colargmax(), "col"), along_y, 0)
    end
    return times(err - err:colmean(), gain)
  end,
  prepare = function(stats, x, opts)
    local mode, ddof = opts and opts.mode or "meanvar", opts and opts.ddof or 1
    return x, gain_of(stats, mode, ddof):to(placement(x)), mode, ddof, measures_input(x, opts)
  end,
  measures = measures_input,
}

-- Rearranging

local function pieces(cut, size_of)
  return function(err, parts)
    local shares, last = {}, 0
    for k, part in ipairs(parts) do
      shares[k] = cut(err, last + 1, last + size_of(part))
      last = last + size_of(part)
    end
    return shares
  end
end

rules.concat_rows = { of_list = pieces(methods.rows, methods.nrow), reads_only_shapes = true }
rules.concat_cols = { of_list = pieces(methods.cols, methods.ncol), reads_only_shapes = true }
rules.take_rows = { function(err, _, a, idx) return lumat.sum_rows_by(err, idx, a:nrow()) end }
rules.sum_rows_by = { function(err, _, _, idx) return lumat.take_rows(err, idx) end }
rules.pick = {
  function(err, _, a, idx) return where(lumat.onehot(idx, a:ncol(), placement(a)), err, 0) end,
}
rules.rearrange_frm = { function(err, _, a, step) return err:rearrange_frm(a:ncol() / step) end }
rules.expand_frm = {
  function(err, _, a, context)
    local nrow, frames = a:nrow(), 2 * context + 1
    local centres = lumat.arange(1, nrow, CPU_DOUBLES):trans()
    local offsets = lumat.arange(-context, context, CPU_DOUBLES)
    local origins = lumat.empty(nrow, frames, CPU_DOUBLES):add(centres, offsets):clamp(1, nrow)
    local one_frame_a_row = err:clone():reshape(nrow * frames, a:ncol())
    return lumat.sum_rows_by(one_frame_a_row, origins:reshape(1, nrow * frames), nrow)
  end,
}

-- Steps of back-propagation. Each is linear in its first input, e.

local function back_step(name, slope)
  return {
    function(err, _, _, x) return lumat[name](err, x) end,
    slope and function(err, _, e, x) return times(times(err, e), slope(x)) end,
  }
end

local function gelu_curvature(x)
  return times((x ^ 2 / -2):exp(), 2 - x ^ 2) / math.sqrt(2 * math.pi)
end

--- Of x·sigmoid(u), with u = k·(x + c·x³).
local function gelu_tanh_curvature(x)
  local k, c = math.sqrt(8 / math.pi), 0.044715
  local gate, du = (k * (x + c * x ^ 3)):sigmoid(), k * (1 + 3 * c * x ^ 2)
  return lumat.sigmoid_grad(2 * du + times(x, times(1 - 2 * gate, du ^ 2) + 6 * k * c * x), gate)
end

rules.sigmoid_grad = back_step("sigmoid_grad", function(output) return 1 - 2 * output end)
rules.tanh_grad = back_step("tanh_grad", function(output) return -2 * output end)
rules.relu_grad = back_step("relu_grad")
rules.gelu_grad = back_step("gelu_grad", gelu_curvature)
rules.gelu_tanh_grad = back_step("gelu_tanh_grad", gelu_tanh_curvature)
rules.log_grad = rules.div_elem
rules.softmax_grad = {
  function(err, _, _, output) return lumat.softmax_grad(err, output) end,
  function(err, _, e, output)
    return times(err, e - times(e, output):rowsum()) - times(e, times(err, output):rowsum())
  end,
}

-- Kernels written in Lua. Their arguments follow the kernel, and they have at most 16.

local fused = {}
for k = 1, 16 do
  fused[k + 1] = function(err, _, ...) return require "lumat.kernel.gradient"(k, err, ...) end
end
mark("kernel kernel:rowsum kernel:colsum kernel:allsum", fused)

-- stylua: ignore end

return rules
