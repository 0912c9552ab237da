-- Operations in which each result depends on a whole row or column.
local Grid = require "spec.support.grid"
local reference = require "spec.support.references.reference"
local samplers = require "spec.support.samplers"
local shapes = require "spec.support.shapes"
local tolerances = require "spec.support.tolerances"

local function along_rows(name, transform, tolerance, threshold_shapes)
  return {
    name = name,
    inputs = { samplers.signed },
    tolerance = tolerance,
    shapes = threshold_shapes,
    expect = function(a)
      return reference.along_rows(a, transform)
    end,
  }
end

local colcumsum = {
  name = "colcumsum",
  inputs = { samplers.signed },
  tolerance = tolerances.sum,
  -- The GPU's slices have 32 rows or more, and the CPU's strips 1024 columns.
  shapes = { { 32, 3 }, { 33, 3 }, { 65, 257 }, { 9, 1025 }, { 17, 2052 }, { 20001, 2 } },
  expect = function(a)
    return reference.along_rows(a:transposed(), reference.cumsum):transposed()
  end,
}

local softmax_grad = {
  name = "softmax_grad",
  inputs = { samplers.signed, samplers.fraction },
  tolerance = tolerances.product,
  shapes = shapes.along_rows,
  expect = function(grad, output)
    local dot, magnitudes
    return Grid.new(grad.nrow, grad.ncol, function(i, j)
      if j == 1 then
        local terms = grad:row(i)
        for k = 1, #terms do
          terms[k] = terms[k] * output:at(i, k)
        end
        dot, magnitudes = reference.sum(terms)
      end
      local e, y = grad:at(i, j), output:at(i, j)
      return y * (e - dot), y * (math.abs(e) + magnitudes)
    end)
  end,
}

-- With one possible outcome in each row, the draw is certain.
local rowsample = {
  name = "rowsample",
  shapes = shapes.few_along_rows,
  inputs = function(nrow, ncol)
    local outcomes = samplers.indices(nrow, ncol)
    return Grid.new(nrow, ncol, function(i, j)
      return j == outcomes[i] and samplers.positive() or 0
    end)
  end,
  refuses = function(_, ncol)
    return ncol == 0
  end,
  expect = function(weights)
    return Grid.new(weights.nrow, 1, function(i)
      return reference.argmax(weights:row(i))
    end):as("int")
  end,
}

local function rowsort(variant, opts)
  return {
    name = "rowsort",
    variant = variant,
    inputs = { samplers.tied },
    parameters = { opts },
    shapes = shapes.sorting,
    without_out = true,
    expect = function(a)
      return reference.sorted_rows(a, a.ncol, opts and opts.descending)
    end,
  }
end

local function rowtopk(most)
  return {
    name = "rowtopk",
    variant = "k up to " .. most,
    inputs = { samplers.tied_negative },
    shapes = shapes.sorting,
    without_out = true,
    parameters = function(a)
      return math.min(most, a.ncol)
    end,
    expect = function(a, k)
      return reference.sorted_rows(a, k, true)
    end,
  }
end

local searchsorted = {
  name = "searchsorted",
  shapes = { { 3, 15 }, { 2, 17 }, { 131, 260 }, { 1, 1025 } },
  inputs = function(nrow, ncol)
    local edges = Grid.new(1, ncol, function()
      return math.random(ncol)
    end)
    table.sort(edges.values)
    return edges,
      Grid.new(nrow, ncol, function()
        return math.random(0, 2 * ncol + 2) / 2
      end)
  end,
  expect = function(edges, a)
    return Grid.new(a.nrow, a.ncol, function(i, j)
      local position, value = 1, a:at(i, j)
      while position <= edges.ncol and edges.values[position] < value do
        position = position + 1
      end
      return position
    end):as("int")
  end,
}

local function normalize(variant, opts, threshold_shapes)
  return {
    name = "normalize",
    variant = variant,
    inputs = { samplers.signed },
    parameters = { opts },
    tolerance = tolerances.variance,
    shapes = threshold_shapes,
    expect = function(x)
      return reference.along_rows(x:transposed(), reference.normalize, opts):transposed()
    end,
  }
end

return {
  along_rows("softmax", reference.softmax, tolerances.softmax, shapes.softmax),
  along_rows("logsoftmax", reference.logsoftmax, tolerances.softmax, shapes.softmax),
  along_rows("rowcumsum", reference.cumsum, tolerances.sum, shapes.along_rows),
  colcumsum,
  softmax_grad,
  rowsample,
  rowsort("ascending"),
  rowsort("descending", { descending = true }),
  rowtopk(1),
  rowtopk(5),
  rowtopk(16),
  rowtopk(17),
  rowtopk(64),
  rowtopk(65),
  searchsorted,
  normalize("by default", nil, shapes.along_columns),
  normalize("mean", { mode = "mean" }, shapes.medium),
  normalize("meanvar, ddof 0", { mode = "meanvar", ddof = 0 }, shapes.medium),
  normalize("minmax", { mode = "minmax" }, shapes.few_along_columns),
}
