-- One operation on given inputs, with the results that the reference expects. Each method runs it
-- in another way and fails unless the results are right and nothing else has changed.
local assert = require "luassert"
local lumat = require "lumat"
local Arena = require "spec.support.arena"
local Grid = require "spec.support.grid"
local samplers = require "spec.support.samplers"

local NAN = 0 / 0
-- Where NaN will not do: in int matrices, and around out, since a stray result is often NaN.
local MARKER = -12345

local Problem = {}
Problem.__index = Problem

local function concatenated(first, second)
  local list = { unpack(first) }
  for _, value in ipairs(second) do
    list[#list + 1] = value
  end
  return list
end

-- The inputs are grids. One with the field `is_number` is passed as a Lua number.
function Problem.new(case, opts, inputs)
  for _, input in ipairs(inputs) do
    input:round_to(input.dtype or opts.dtype)
  end
  local parameters = case.parameters or {}
  if type(parameters) == "function" then
    parameters = { parameters(unpack(inputs)) }
  end
  return setmetatable(
    { case = case, opts = opts, inputs = inputs, parameters = parameters },
    Problem
  )
end

function Problem.sampled(case, opts, shape)
  local nrow, ncol = unpack(shape)
  math.randomseed(nrow * 1000003 + ncol)
  if type(case.inputs) == "function" then
    return Problem.new(case, opts, { case.inputs(nrow, ncol) })
  end
  local inputs = {}
  for k, sampler in ipairs(case.inputs) do
    inputs[k] = samplers.grid(sampler, nrow, ncol)
  end
  return Problem.new(case, opts, inputs)
end

function Problem:expected()
  self.results = self.results
    or { self.case.expect(unpack(concatenated(self.inputs, self.parameters))) }
  return self.results
end

function Problem:is_large()
  return #self.inputs[1].values > 8000
end

function Problem:opts_for(grid)
  return { dtype = grid.dtype or self.opts.dtype, device = self.opts.device }
end

function Problem:poison_for(grid)
  return self:opts_for(grid).dtype == "int" and MARKER or NAN
end

function Problem:assert_no(fault, circumstances)
  if fault then
    local shapes = {}
    for k, input in ipairs(self.inputs) do
      shapes[k] = input.is_number and "a number" or ("%dx%d"):format(input.nrow, input.ncol)
    end
    error(
      ("%s of %s, %s: %s"):format(self.case.name, table.concat(shapes, ", "), circumstances, fault),
      0
    )
  end
end

function Problem:compare(expected, actual, circumstances)
  local tolerance = actual.dtype ~= "int" and (self.case.tolerance or {})[self.opts.dtype]
  self:assert_no(expected:difference(actual, tolerance), circumstances)
end

-- The inputs as lumat's operands, and the arenas that they lie in.
function Problem:place_inputs(input_layouts)
  local operands, arenas = {}, {}
  for k, input in ipairs(self.inputs) do
    local layout = input_layouts[(k - 1) % #input_layouts + 1]
    arenas[k] = Arena.laid_out(input, layout, self:poison_for(input), self:opts_for(input))
    operands[k] = input.is_number and input.values[1] or arenas[k]:view()
  end
  return operands, arenas
end

-- Reading back is most of the suite's time, so large inputs go unchecked.
function Problem:assert_unchanged(arenas, circumstances)
  if self:is_large() then
    return
  end
  for k, arena in ipairs(arenas) do
    self:assert_no(arena:change(), ("%s, input %d was overwritten"):format(circumstances, k))
  end
end

-- The results of lumat.op(...), or of a:op(...), as matrices.
function Problem:run(operands, as_method)
  local case = self.case
  local operation = case.call or (as_method and operands[1] or lumat)[case.name]
  local results = { operation(unpack(concatenated(operands, self.parameters))) }
  return case.to_matrices and { case.to_matrices(results[1], self.opts) } or results
end

function Problem:check_new(input_layouts, as_method)
  local circumstances = "from " .. input_layouts[1].name
  local operands, arenas = self:place_inputs(input_layouts)
  local results = self:run(operands, as_method)
  for k, expected in ipairs(self:expected()) do
    local opts = { dtype = results[k]:dtype(), device = results[k]:device() }
    assert.are.same(self:opts_for(expected), opts)
    self:compare(expected, Grid.of(results[k]), circumstances)
  end
  self:assert_unchanged(arenas, circumstances)
end

function Problem:check_written(arena, window, operands, circumstances)
  local out = arena:view(window)
  local returned = out[self.case.name](out, unpack(concatenated(operands, self.parameters)))
  assert(rawequal(returned, out), "the out form must return out")
  local actual, stray_write = arena:read(window)
  self:compare(self:expected()[1], actual, circumstances)
  self:assert_no(stray_write, circumstances .. ", outside out")
end

-- Uses the out form if the operation has one.
function Problem:check_views(combination)
  if self.case.without_out then
    return self:check_new(combination.inputs)
  end
  local circumstances = ("from %s into %s"):format(combination.inputs[1].name, combination.out.name)
  local expected = self:expected()[1]
  local stale = Grid.full(expected.nrow, expected.ncol, self:poison_for(expected))
  local out = Arena.laid_out(stale, combination.out, MARKER, self:opts_for(expected))
  local operands, arenas = self:place_inputs(combination.inputs)
  self:check_written(out, nil, operands, circumstances)
  self:assert_unchanged(arenas, circumstances)
end

-- Only an input of the result's dtype can share memory with out.
function Problem:can_overlap(k)
  return self:opts_for(self.inputs[k]).dtype == self:opts_for(self:expected()[1]).dtype
end

function Problem:keeps_shape()
  local input, expected = self.inputs[1], self:expected()[1]
  return input.nrow == expected.nrow and input.ncol == expected.ncol
end

-- Out starts `down` rows and `right` columns from input k. With 0 and 0 it works in place.
function Problem:check_overlap(k, down, right, layout)
  local input, expected = self.inputs[k], self:expected()[1]
  local stride = layout.stride(math.max(input.ncol, expected.ncol))
  local margin = math.abs(down) * stride + layout.margin
  local function window(grid, shift)
    return { nrow = grid.nrow, ncol = grid.ncol, offset = margin + shift, stride = stride }
  end
  local size = math.max(input.nrow, expected.nrow) * stride + 2 * margin
  local shared = Arena.new(input, window(input, 0), size, MARKER, self:opts_for(input))
  local operands = {}
  for n, other in ipairs(self.inputs) do
    operands[n] = n == k and shared:view() or other:to_matrix(self:opts_for(other))
  end
  local circumstances = ("out at (%d, %d) from input %d, %s"):format(down, right, k, layout.name)
  self:check_written(shared, window(expected, down * stride + right), operands, circumstances)
end

return Problem
