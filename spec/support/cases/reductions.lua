-- Each statistic along the rows, along the columns and of the whole matrix.
local lumat = require "lumat"
local Grid = require "spec.support.grid"
local reference = require "spec.support.references.reference"
local samplers = require "spec.support.samplers"
local shapes = require "spec.support.shapes"
local tolerances = require "spec.support.tolerances"

local axes = {
  row = {
    all_shapes = shapes.along_rows,
    few_shapes = shapes.few_along_rows,
    is_empty = function(_, ncol)
      return ncol == 0
    end,
    reduce = function(a, statistic, ddof)
      return Grid.new(a.nrow, 1, function(i)
        return statistic(a:row(i), ddof)
      end)
    end,
  },
  col = {
    all_shapes = shapes.along_columns,
    few_shapes = shapes.few_along_columns,
    is_empty = function(nrow)
      return nrow == 0
    end,
    reduce = function(a, statistic, ddof)
      return Grid.new(1, a.ncol, function(_, j)
        return statistic(a:col(j), ddof)
      end)
    end,
  },
  all = {
    few_shapes = { { 131, 260 }, { 363, 363 } },
    is_empty = function(nrow, ncol)
      return nrow * ncol == 0
    end,
    reduce = function(a, statistic)
      return Grid.new(1, 1, function()
        return statistic(a.values)
      end)
    end,
  },
}

-- Statistics share their kernels, so only the `thorough` ones meet every threshold.
local statistics = {
  sum = { tolerance = tolerances.sum, thorough = true },
  abssum = { tolerance = tolerances.sum },
  mean = { tolerance = tolerances.sum },
  norm = { tolerance = tolerances.sum },
  var = { tolerance = tolerances.variance, thorough = true },
  std = { tolerance = tolerances.variance },
  logsumexp = { tolerance = tolerances.softmax, thorough = true },
  max = { sampler = samplers.negative, chooses = true },
  min = { sampler = samplers.positive, chooses = true },
  argmax = { sampler = samplers.tied_negative, chooses = true, dtype = "int", thorough = true },
  argmin = { sampler = samplers.tied, chooses = true, dtype = "int" },
}

local cases = {}

local function add_case(name, axis, statistic_name)
  local statistic = statistics[statistic_name]
  cases[#cases + 1] = {
    name = name,
    inputs = { statistic.sampler or samplers.signed },
    tolerance = statistic.tolerance,
    shapes = statistic.thorough and axis.all_shapes or axis.few_shapes,
    refuses = statistic.chooses and axis.is_empty,
    expect = function(a, ddof)
      return axis.reduce(a, reference[statistic_name], ddof):as(statistic.dtype)
    end,
  }
  return cases[#cases]
end

for _, prefix in ipairs({ "row", "col" }) do
  for name in ("sum mean norm var std max min argmax argmin"):gmatch("%S+") do
    add_case(prefix .. name, axes[prefix], name)
  end
  for _, name in ipairs({ "var", "std" }) do
    local case = add_case(prefix .. name, axes[prefix], name)
    case.variant, case.parameters, case.shapes = "ddof 0", { 0 }, {}
  end
end

add_case("logsumexp", axes.row, "logsumexp")
add_case("allsum", axes.all, "sum")
add_case("allmean", axes.all, "mean")

for _, name in ipairs({ "sum", "abssum", "mean", "norm", "max", "min" }) do
  local case = add_case(name, axes.all, name)
  case.without_out = true
  function case.to_matrices(number, opts)
    return lumat.matrix({ number }, opts)
  end
end

cases[#cases + 1] = {
  name = "colstats",
  inputs = { samplers.signed },
  tolerance = tolerances.variance,
  shapes = shapes.few_along_columns,
  refuses = axes.col.is_empty,
  without_out = true,
  to_matrices = function(stats)
    return stats:mean(), stats:var(), stats:min(), stats:max()
  end,
  expect = function(a)
    local function of_columns(statistic)
      return axes.col.reduce(a, statistic):as("double")
    end
    local mean, var = of_columns(reference.mean), of_columns(reference.var)
    return mean, var, of_columns(reference.min), of_columns(reference.max)
  end,
}

return cases
