-- One allocation that holds a matrix inside a poisoned border, so that a stray read spoils a result
-- and a stray write is found afterwards.
--
-- A window says where a matrix lies in it: {nrow, ncol, offset, stride}, in elements.
local Grid = require "spec.support.grid"

local Arena = {}
Arena.__index = Arena

local function position(window, i, j)
  return window.offset + (i - 1) * window.stride + j
end

-- `grid` fills the window, and `poison` the rest of `size` elements.
function Arena.new(grid, window, size, poison, opts)
  local before = Grid.full(1, size, poison)
  for i = 1, grid.nrow do
    for j = 1, grid.ncol do
      before.values[position(window, i, j)] = grid:at(i, j)
    end
  end
  local arena = { before = before, buffer = before:to_matrix(opts), window = window }
  return setmetatable(arena, Arena)
end

-- A layout is {name, margin, stride = function(ncol)}; see layouts.lua.
function Arena.laid_out(grid, layout, poison, opts)
  local stride = layout.stride(grid.ncol)
  local window = { nrow = grid.nrow, ncol = grid.ncol, offset = layout.margin, stride = stride }
  return Arena.new(grid, window, grid.nrow * stride + 2 * layout.margin, poison, opts)
end

function Arena:view(window)
  window = window or self.window
  local span = self.buffer:cols(window.offset + 1, window.offset + window.nrow * window.stride)
  return span:reshape(window.nrow, window.stride):cols(1, window.ncol)
end

-- Describes the first element that has changed, or returns nil.
function Arena:change()
  return self.before:difference(Grid.of(self.buffer))
end

-- What the window holds now, then the first change outside it, if there is one.
function Arena:read(window)
  window = window or self.window
  local after = Grid.of(self.buffer)
  local inside = Grid.new(window.nrow, window.ncol, function(i, j)
    local k = position(window, i, j)
    local value = after.values[k]
    after.values[k] = self.before.values[k]
    return value
  end)
  return inside:as(after.dtype), self.before:difference(after)
end

return Arena
