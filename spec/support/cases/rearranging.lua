-- Operations that move elements about.
local lumat = require "lumat"
local Grid = require "spec.support.grid"
local reference = require "spec.support.references.reference"
local samplers = require "spec.support.samplers"
local shapes = require "spec.support.shapes"
local tolerances = require "spec.support.tolerances"

local signed = samplers.signed

local trans = {
  name = "trans",
  inputs = { signed },
  shapes = shapes.transposing,
  expect = Grid.transposed,
}

local take_rows = {
  name = "take_rows",
  inputs = { signed },
  shapes = shapes.copying_rows,
  parameters = function(a)
    return samplers.indices(a.nrow > 0 and a.nrow + 2 or 0, a.nrow)
  end,
  expect = function(a, idx)
    return Grid.new(#idx, a.ncol, function(i, j)
      return a:at(idx[i], j)
    end)
  end,
}

local take_cols = {
  name = "take_cols",
  inputs = { signed },
  shapes = { { 131, 260 }, { 2, 33000 } },
  parameters = function(a)
    return samplers.indices(a.ncol > 0 and a.ncol + 2 or 0, a.ncol)
  end,
  expect = function(a, idx)
    return Grid.new(a.nrow, #idx, function(i, j)
      return a:at(i, idx[j])
    end)
  end,
}

local pick = {
  name = "pick",
  inputs = { signed },
  shapes = { { 257, 5 }, { 2, 8193 } },
  parameters = function(a)
    return samplers.indices(a.nrow, a.ncol)
  end,
  refuses = function(nrow, ncol)
    return nrow > 0 and ncol == 0
  end,
  expect = function(a, idx)
    return Grid.new(a.nrow, 1, function(i)
      return a:at(i, idx[i])
    end)
  end,
}

-- The last group stays empty.
local function sum_rows_by(variant, count_groups, threshold_shapes)
  return {
    name = "sum_rows_by",
    variant = variant,
    inputs = { signed },
    tolerance = tolerances.sum,
    shapes = threshold_shapes,
    parameters = function(a)
      local groups = count_groups(a.nrow)
      return samplers.indices(a.nrow, groups), groups + 1
    end,
    expect = function(a, idx, groups)
      local members = {}
      for group = 1, groups do
        members[group] = {}
      end
      for i, group in ipairs(idx) do
        table.insert(members[group], i)
      end
      return Grid.new(groups, a.ncol, function(group, j)
        local terms = {}
        for k, i in ipairs(members[group]) do
          terms[k] = a:at(i, j)
        end
        return reference.sum(terms)
      end)
    end,
  }
end

local function expand_frm(context)
  return {
    name = "expand_frm",
    variant = "context " .. context,
    inputs = { signed },
    parameters = { context },
    shapes = { { 2, 3 }, { 100, 39 }, { 3, 1028 } },
    expect = function(a)
      return Grid.new(a.nrow, (2 * context + 1) * a.ncol, function(i, j)
        local neighbour = i + math.floor((j - 1) / a.ncol) - context
        return a:at(math.min(math.max(neighbour, 1), a.nrow), (j - 1) % a.ncol + 1)
      end)
    end,
  }
end

local rearrange_frm = {
  name = "rearrange_frm",
  inputs = { signed },
  shapes = { { 100, 429 }, { 3, 1028 }, { 4, 15 } },
  parameters = function(a)
    for step = 2, a.ncol do
      if a.ncol % step == 0 then
        return step
      end
    end
    return 1
  end,
  expect = function(a, step)
    return Grid.new(a.nrow, a.ncol, function(i, j)
      return a:at(i, math.floor((j - 1) / step) + (j - 1) % step * (a.ncol / step) + 1)
    end)
  end,
}

local onehot = {
  name = "onehot",
  shapes = { { 300, 1 } },
  inputs = function(nrow)
    return Grid.from_list(nrow, 1, samplers.indices(nrow, 3))
  end,
  call = function(labels)
    return lumat.onehot(labels, 3, { dtype = labels:dtype(), device = labels:device() })
  end,
  expect = function(labels)
    return Grid.new(labels.nrow, 3, function(i, j)
      return labels:at(i, 1) == j and 1 or 0
    end)
  end,
}

local function stacked(top, bottom)
  return Grid.new(top.nrow + bottom.nrow, top.ncol, function(i, j)
    return i <= top.nrow and top:at(i, j) or bottom:at(i - top.nrow, j)
  end)
end

local concat_rows = {
  name = "concat_rows",
  shapes = shapes.medium,
  inputs = function(nrow, ncol)
    return samplers.grid(signed, nrow, ncol), samplers.grid(signed, 3, ncol)
  end,
  call = function(...)
    return lumat.concat_rows({ ... })
  end,
  expect = stacked,
}

local concat_cols = {
  name = "concat_cols",
  shapes = shapes.medium,
  inputs = function(nrow, ncol)
    return samplers.grid(signed, nrow, ncol), samplers.grid(signed, nrow, 3)
  end,
  call = function(...)
    return lumat.concat_cols({ ... })
  end,
  expect = function(left, right)
    return stacked(left:transposed(), right:transposed()):transposed()
  end,
}

return {
  trans,
  take_rows,
  take_cols,
  pick,
  sum_rows_by("few groups", function()
    return 2
  end, shapes.along_columns),
  sum_rows_by("many groups", function(nrow)
    return nrow
  end, shapes.medium),
  expand_frm(0),
  expand_frm(2),
  rearrange_frm,
  onehot,
  concat_rows,
  concat_cols,
}
