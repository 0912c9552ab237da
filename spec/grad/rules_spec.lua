-- Every gradient rule against central differences.
local core = require "lumat.core"
local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local rules = require "lumat.grad.rules"
local suite = require "spec.support.suite"

local ONE, TWO = { { 3, 4 } }, { { 3, 4 }, { 3, 4 } }

-- For each rule, lists of: a title, the shapes of the inputs, and a function of the inputs.
local examples = {}

local function example(name, title, shapes, compute)
  examples[name] = examples[name] or {}
  table.insert(examples[name], { title = title, shapes = shapes, compute = compute })
end

-- The call name(input, ...), as a method.
local function method(name, ...)
  local parameters = { ... }
  example(name, ("with %d parameters"):format(#parameters), ONE, function(a)
    return (a[name](a, unpack(parameters)))
  end)
end

local function binary(name, compute)
  example(name, "of equal shapes", { { 2, 3 }, { 2, 3 } }, compute)
  example(name, "broadcasting a row", { { 2, 3 }, { 1, 3 } }, compute)
  example(name, "broadcasting a column", { { 2, 1 }, { 2, 3 } }, compute)
  example(name, "broadcasting a 1x1", { { 2, 2 }, { 1, 1 } }, compute)
  example(name, "of one input twice, and of numbers", { { 2, 2 } }, function(a)
    return compute(a, a) + compute(a, 0.7) + compute(-0.3, a)
  end)
end

for name in
  ([[trans clone allsum allmean rowsum colsum rowmean colmean rowmax colmax rowmin colmin rowvar
  colvar rowstd colstd rownorm colnorm softmax logsoftmax logsumexp rowcumsum colcumsum rowsort
  normalize]]):gmatch("%S+")
do
  method(name)
end

-- Elementwise operations need no line here, unless they have parameters or a narrower domain.
local OWN_EXAMPLES = { log = true, sqrt = true, pow = true, clamp = true, where = true }
for _, name in ipairs(core.internal.operations) do
  local operation = core.internal.declaration(name)
  if operation.kind == "elementwise" and not (OWN_EXAMPLES[name] or rules[name].constant) then
    if operation.input_count == 1 then
      method(name)
    else
      binary(name, lumat[name])
    end
  end
end

local product = lumat.kernel(function(a, b)
  return a * b
end)
binary("kernel", product)
for _, form in ipairs { "rowsum", "colsum", "allsum" } do
  example("kernel:" .. form, "of two inputs", TWO, function(a, b)
    return product[form](product, a, b)
  end)
end

-- stylua: ignore start
method("rowvar", 0) method("colvar", 0) method("rowstd", 0) method("colstd", 0)
method("pow", 0) method("pow", 1) method("pow", 3) method("pow", -1)
method("clamp", -0.5, 0.6)
method("rowsort", { descending = true }) method("rowtopk", 2)
method("normalize", { mode = "mean" }) method("normalize", { mode = "minmax" })
method("normalize", { ddof = 0 })
method("take_rows", { 3, 1, 3, 3 }) method("pick", { 4, 1, 4 })
method("take_cols", { 4, 1, 4, 4, 2 })
method("sum_rows_by", { 2, 4, 2 }, 5)
method("cross_entropy", { 4, 1, 4 })
method("expand_frm", 0) method("expand_frm", 4)
method("row", 2) method("col", 3) method("rows", 2) method("cols", 2, 3) method("reshape", 2, 6)

binary("__add", function(a, b) return a + b end)
binary("__sub", function(a, b) return a - b end)
binary("__div", function(a, b) return a / b end)
binary("add", function(a, b) return lumat.add(a, b, 0.5, -3) end)
example("add", "with a factor of 0", TWO, function(a, b) return lumat.add(a, b, 0, 2) end)
example("__unm", "", ONE, function(a) return -a end)
example("__pow", "", ONE, function(a) return a:abs() ^ 1.5 end)
example("log", "", ONE, function(a) return a:abs():log() end)
example("sqrt", "", ONE, function(a) return a:abs():sqrt() end)
example("rearrange_frm", "", { { 2, 6 } }, function(a) return a:rearrange_frm(2) end)
example("softmax_grad", "", TWO, lumat.softmax_grad)
example("to", "to the CPU and back", ONE, function(a)
  return (a:to { device = "cpu" } ^ 2):to { device = a:device() }
end)
example("where", "broadcasting", { { 3, 4 }, { 3, 1 }, { 1, 4 } }, function(cond, a, b)
  return lumat.where(lumat.gt(cond, 0), a, b) + lumat.where(cond:relu(), 2, cond)
end)
example("__mul", "of matrices", { { 2, 3 }, { 3, 4 } }, function(a, b) return a * b end)
example("__mul", "of one input twice, scaled", { { 3, 3 } }, function(a) return 2 * a * a * 3 end)
example("linear", "with a bias", { { 2, 3 }, { 4, 3 }, { 1, 4 } }, lumat.linear)
example("linear", "broadcasting a column", { { 2, 3 }, { 4, 3 }, { 2, 1 } }, lumat.linear)
example("linear", "without one", { { 2, 3 }, { 4, 3 } }, lumat.linear)
example("mul", "by default", { { 2, 3 }, { 3, 4 } }, lumat.mul)
for ta, tb in ("NT TN TT"):gmatch("(%u)(%u)") do
  local shapes = { ta == "T" and { 3, 2 } or { 2, 3 }, tb == "T" and { 4, 3 } or { 3, 4 } }
  example("mul", ta .. tb, shapes, function(a, b) return lumat.mul(a, b, -1.5, 0, ta, tb) end)
end
example("layer_norm", "with rows", { { 3, 4 }, { 1, 4 }, { 1, 4 } }, lumat.layer_norm)
example("layer_norm", "of a thrice", ONE, function(a) return lumat.layer_norm(a, a, a, 0.1) end)
example("concat_rows", "repeating an input", { { 2, 3 }, { 0, 3 }, { 1, 3 } }, function(a, none, b)
  return lumat.concat_rows { a, lumat.ones(1, 3), none, b, a }
end)
example("concat_cols", "repeating an input", { { 2, 3 }, { 2, 1 } }, function(a, b)
  return lumat.concat_cols { b, a:exp(), b }
end)
for _, mode in ipairs { "mean", "meanvar", "minmax" } do
  example("normalize", mode .. " by given statistics", { { 3, 2 } }, function(a)
    local stats = lumat.matrix({ { 1, 5 }, { 4, 5 }, { -7, 5 } }):colstats()
    return (a:normalize { mode = mode, stats = stats })
  end)
end
-- A parameter's views are found by their place in memory, and those of a result by these rules.
local views = { row = { 2 }, col = { 3 }, rows = { 2, 3 }, cols = { 2 }, reshape = { 6, 2 } }
for name, parameters in pairs(views) do
  example(name, "of a result that is also used whole", ONE, function(a)
    local y = a:tanh()
    local first, second = y[name](y, unpack(parameters)), y[name](y, unpack(parameters))
    return lumat.mul_elem(first, y:allsum()) + second
  end)
end
-- stylua: ignore end

for _, family in ipairs { "attention", "convolution", "sequences" } do
  require("spec.support.gradient_examples." .. family)(example)
end

local names = {}
for name in pairs(examples) do
  names[#names + 1] = name
end
table.sort(names)

gradients.in_double("the gradient of", function()
  for _, name in ipairs(names) do
    for _, case in ipairs(examples[name]) do
      it(("%s %s"):format(name, case.title), function()
        local inputs = {}
        for k, shape in ipairs(case.shapes) do
          -- Views with gaps, and values away from the kinks and poles at 0.
          local values = lumat.randn(shape[1], shape[2] + 1)
          values = values + lumat.where(lumat.gt(values, 0), 0.2, -0.2)
          inputs[k] = name == "reshape" and values:cols(2):clone() or values:cols(2)
        end
        gradients.assert_right(function()
          return case.compute(unpack(inputs))
        end, inputs)
      end)
    end
  end

  local function gradient(compute, rows)
    local x = lumat.matrix(rows)
    local _, grads = lumat.grad(function()
      return compute(x):allsum()
    end, { x })
    return grads[1]
  end

  it("a tie goes to the first extreme, or half to each input of maximum", function()
    suite.assert_matrix({ { 0, 1, 0 } }, gradient(lumat.rowmax, { 1, 5, 5 }))
    local function floored(x)
      return lumat.maximum(x, 2)
    end
    suite.assert_matrix({ { 0, 0.5, 1 } }, gradient(floored, { 1, 2, 3 }))
  end)

  it("a kink at 0 is 0", function()
    for _, name in ipairs { "abs", "relu", "rownorm", "rowstd" } do
      suite.assert_matrix(0, gradient(lumat[name], { 0, 0 }))
    end
  end)

  it("logsumexp is 0 in a row of nothing but -inf", function()
    local rows = { { -math.huge, -math.huge }, { -math.huge, 3 } }
    suite.assert_matrix({ { 0, 0 }, { 0, 1 } }, gradient(lumat.logsumexp, rows))
  end)

  it("silu is 0 and 1 at the infinities", function()
    suite.assert_matrix({ { 0, 1 } }, gradient(lumat.silu, { -math.huge, math.huge }))
  end)

  it("a weight passes through 16 bits, and their views", function()
    local result = gradient(function(weight)
      local x = lumat.matrix({ 3, 4 }, { dtype = "float" })
      return lumat.linear(x, weight:to({ dtype = "half" }):row(2))
    end, { { 1, 2 }, { 5, 6 } })
    suite.assert_matrix({ { 0, 0 }, { 3, 4 } }, result)
  end)

  it("a conversion comes in the input's dtype", function()
    local result = gradient(function(x)
      return x:to { dtype = "float" } * 3 + x:to({ dtype = "int" }):to { dtype = "float" }
    end, { 1.5, 2 })
    assert.equal("double", result:dtype())
    suite.assert_matrix(3, result)
  end)
end)

suite.on_cpu("the table of gradient rules", function()
  it("has a rule or a mark for every operation, operator and method", function()
    local missing = {}
    local function require_rule(name)
      missing[#missing + 1] = not rules[name] and name or nil
    end
    for _, name in ipairs(core.internal.operations) do
      require_rule(name)
    end
    local changes_self = { fill = true, set = true, copy = true, free = true }
    local not_dispatched = { __gc = true, __index = true, __newindex = true }
    for _, functions in ipairs { core.matrix_methods, core.matrix_metatable } do
      for name in pairs(functions) do
        if not (changes_self[name] or not_dispatched[name]) then
          require_rule(name)
        end
      end
    end
    assert.are.same({}, missing)
  end)

  it("has no rule that goes unchecked here", function()
    local unchecked = {}
    for name, rule in pairs(rules) do
      unchecked[#unchecked + 1] = not (rule.constant or rule.refusal or examples[name]) and name
        or nil
    end
    assert.are.same({}, unchecked)
  end)
end)
