-- copy and to, across dtypes and devices.
local lumat = require "lumat"
local Arena = require "spec.support.arena"
local Grid = require "spec.support.grid"
local layouts = require "spec.support.layouts"
local suite = require "spec.support.suite"

local DTYPES = { "float", "double", "int" }

local function numbered(nrow, ncol)
  return Grid.new(nrow, ncol, function(i, j)
    return (i - 1) * ncol + j - 10
  end)
end

local function check_copy(grid, combination, from, to)
  local source = Arena.laid_out(grid, combination.inputs[1], -777, from):view()
  local target = Arena.laid_out(Grid.full(grid.nrow, grid.ncol, -888), combination.out, -999, to)
  target:view():copy(source)
  local copied, stray_write = target:read()
  assert.is_nil(grid:difference(copied) or stray_write)

  local converted = source:to(to)
  assert.are.same(to, { dtype = converted:dtype(), device = converted:device() })
  assert.is_nil(grid:difference(Grid.of(converted)))
end

suite.on_each_device("copying", function(device)
  local opts = { dtype = "float", device = device }

  it("goes to and from every dtype and device, in every layout", function()
    for _, other_device in ipairs(device == "cpu" and { "cpu" } or lumat.devices()) do
      for _, dtype in ipairs(DTYPES) do
        for _, other_dtype in ipairs(DTYPES) do
          local here = { dtype = dtype, device = device }
          local there = { dtype = other_dtype, device = other_device }
          for _, combination in ipairs(layouts.combinations) do
            check_copy(numbered(5, 19), combination, here, there)
            check_copy(numbered(5, 19), combination, there, here)
          end
          check_copy(numbered(0, 3), layouts.combinations[1], here, there)
        end
      end
    end
  end)

  it("handles more than 65,535 rows", function()
    local strided = { inputs = { layouts.odd_stride }, out = layouts.off_by_1 }
    check_copy(numbered(65537, 2), strided, opts, { dtype = "double", device = device })
  end)

  it("reads an overlapping source as it was", function()
    local m = lumat.arange(1, 5, opts)
    m:cols(2, 5):copy(m:cols(1, 4))
    suite.assert_matrix({ { 1, 1, 2, 3, 4 } }, m)
    m:cols(1, 3):copy(m:cols(3, 5))
    suite.assert_matrix({ { 2, 3, 4, 3, 4 } }, m)
  end)

  it("is skipped by to when nothing changes", function()
    local m = lumat.ones(2, 2, opts)
    assert.is_true(rawequal(m, m:to(opts)))
    assert.is_true(rawequal(m, m:to({})))
  end)

  it("rounds to float, and truncates and saturates to int", function()
    local values = { 2.9, -2.9, 1e300, -math.huge, 0 / 0 }
    local m = lumat.matrix(values, { dtype = "double", device = device })
    suite.assert_matrix({ values }, m:to({ dtype = "float" }))
    suite.assert_matrix({ { 2, -2, 2 ^ 63, -2 ^ 63, 0 } }, m:to({ dtype = "int" }))
  end)
end)
