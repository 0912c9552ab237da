-- Rows, columns, single elements and numbers as inputs of elementwise operations.
local lumat = require "lumat"
local Problem = require "spec.support.problem"
local cases = require "spec.support.cases"
local elementwise = require "spec.support.cases.elementwise"
local layouts = require "spec.support.layouts"
local samplers = require "spec.support.samplers"
local suite = require "spec.support.suite"

local SKEWED = { inputs = { layouts.off_by_1, layouts.odd_stride }, out = layouts.off_by_2 }
local WHOLE = { inputs = { layouts.whole }, out = layouts.whole }
local NARROW_KINDS = { "row", "column", "element", "number" }

local function problem_of(case, opts, kinds, nrow, ncol)
  local inputs = {}
  for k, sampler in ipairs(case.inputs) do
    local kind = kinds[k] or "full"
    local has_rows, has_cols = kind == "full" or kind == "column", kind == "full" or kind == "row"
    inputs[k] = samplers.grid(sampler, has_rows and nrow or 1, has_cols and ncol or 1)
    inputs[k].is_number = kind == "number"
  end
  return Problem.new(case, opts, inputs)
end

local function check_each_kind_in_each_position(case, opts, nrow, ncol)
  for position = 1, #case.inputs do
    for _, kind in ipairs(NARROW_KINDS) do
      local problem = problem_of(case, opts, { [position] = kind }, nrow, ncol)
      problem:check_new(WHOLE.inputs)
      if kind ~= "number" then
        problem:check_views(SKEWED)
      end
    end
  end
end

suite.on_each_placement("broadcasting", function(opts)
  before_each(function()
    math.randomseed(1)
  end)

  for _, case in ipairs(elementwise) do
    if #case.inputs > 1 then
      it("works for " .. case.title, function()
        check_each_kind_in_each_position(case, opts, 5, 7)
        check_each_kind_in_each_position(case, opts, 4, 24)
      end)
    end
  end

  local add = cases.named("add")

  it("works for thin and empty shapes", function()
    for _, shape in ipairs({ { 1, 9 }, { 9, 1 }, { 0, 3 }, { 3, 0 } }) do
      check_each_kind_in_each_position(add, opts, unpack(shape))
    end
  end)

  it("works for shapes that threads share by rows, and by pieces of rows #large", function()
    problem_of(add, opts, { "row", "column" }, 129, 260):check_views(WHOLE)
    problem_of(add, opts, { "column", "row" }, 2, 32769):check_views(SKEWED)
  end)

  it("pairs a column with a row when out has the full shape", function()
    problem_of(add, opts, { "column", "row" }, 5, 12):check_views(SKEWED)
    problem_of(add, opts, { "row", "column" }, 5, 12):check_views(WHOLE)
  end)

  it("pairs a column with a row when another input has the full shape", function()
    local cond = lumat.matrix({ { 1, 0 }, { 0, 1 } }, opts)
    local column, row = lumat.matrix({ { 1 }, { 2 } }, opts), lumat.matrix({ 10, 20 }, opts)
    suite.assert_matrix({ { 1, 20 }, { 10, 2 } }, lumat.where(cond, column, row))
  end)

  it("reads a row or a column of out as it was before the call", function()
    local m = lumat.matrix({ { 1, 2 }, { 3, 4 } }, opts)
    suite.assert_matrix({ { 2, 4 }, { 4, 6 } }, m:add(m, m:row(1)))
    suite.assert_matrix({ { 1, 2 }, { 1, 1.5 } }, m:div_elem(m, m:col(1)))
  end)

  it("takes a number on either side of *", function()
    local m = lumat.matrix({ 1, -2 }, opts)
    suite.assert_matrix({ { 3, -6 } }, m * 3)
    suite.assert_matrix({ { 3, -6 } }, 3 * m)
  end)

  it("takes a condition of any dtype", function()
    local a, b = lumat.matrix({ 1, 2 }, opts), lumat.matrix({ 3, 4 }, opts)
    for dtype, nonzero in pairs({ int = -7, float = 1e-40, double = 1e-300 }) do
      local cond = lumat.matrix({ 0, nonzero }, { dtype = dtype, device = opts.device })
      suite.assert_matrix({ { 3, 2 } }, lumat.where(cond, a, b))
    end
  end)
end)
