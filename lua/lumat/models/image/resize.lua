--- Resizes pictures by products with matrices of weights, one axis at a time. A picture here has a
--- row for each line, with each pixel's channels together.
local lumat = require "lumat"
local placement = require "lumat.placement"

local resize = {}

--- Keys' cubic, with this slope at the distance 1.
---@param slope number
---@return fun(distances: lumat.Matrix): lumat.Matrix
local function cubic(slope)
  return function(x)
    local near = lumat.mul_elem((slope + 2) * x - (slope + 3), x ^ 2) + 1
    local far = slope * lumat.mul_elem(x - 1, (x - 2) ^ 2)
    return lumat.where(lumat.lt(x, 1), near, lumat.where(lumat.lt(x, 2), far, 0))
  end
end

---@alias lumat.PictureFilter { reach: number, weights: fun(distances: lumat.Matrix): lumat.Matrix }

--- By Pillow's numbers for them.
---@type table<integer, lumat.PictureFilter>
resize.FILTERS = {
  [2] = {
    reach = 1,
    weights = function(x)
      return (1 - x):relu()
    end,
  },
  [3] = { reach = 2, weights = cubic(-0.5) },
}

--- From the middle of each new pixel, in its row, to that of each old one.
---@param new integer[] the first and the last, from 0
---@param old integer[] likewise
---@param scale number of the old pixels in a new one
---@param device string
---@return lumat.Matrix
local function distances(new, old, scale, device)
  local opts = { dtype = "double", device = device }
  local middles = ((lumat.arange(new[1], new[2], opts) + 0.5) * scale):trans()
  local others = lumat.arange(old[1], old[2], opts) + 0.5
  return lumat.empty(middles:nrow(), others:ncol(), opts):add(others, middles, 1, -1):abs()
end

--- Applies a function of a picture's lines to its columns.
---@param lines lumat.Matrix
---@param width integer
---@param transform fun(rows: lumat.Matrix): lumat.Matrix
---@return lumat.Matrix
local function along_width(lines, width, transform)
  local height, channels = lines:nrow(), lines:ncol() / width
  local columns = transform(lines:trans():reshape(width, channels * height))
  return columns:reshape(columns:nrow() * channels, height):trans()
end

--- The new size of an axis, and the part of it that is wanted. Beyond its ends, that is black.
---@alias lumat.NewAxis { size: integer, skipped: integer, count: integer }

-- Pillow's weights have so many steps, and so its sums are exact in double.
local STEPS = 2 ^ 22
-- Each new row takes only a few old ones, so a product for all would multiply mostly by 0.
local BAND = 16

--- The new rows from `first` to `last`, counted from 0.
---@param rows lumat.Matrix
---@param scale number
---@param filter lumat.PictureFilter
---@param first integer
---@param last integer
---@return lumat.Matrix
local function band_of(rows, scale, filter, first, last)
  local stretch = math.max(scale, 1) -- when shrinking, every old pixel must count
  local low = math.max(math.floor((first + 0.5) * scale - filter.reach * stretch), 0)
  local high = math.min(math.ceil((last + 0.5) * scale + filter.reach * stretch), rows:nrow() - 1)
  local weights =
    filter.weights(distances({ first, last }, { low, high }, scale, rows:device()) / stretch)
  local steps = weights / weights:rowsum() * STEPS
  steps = lumat.where(lumat.lt(steps, 0), -(0.5 - steps):floor(), (steps + 0.5):floor())
  local sums = steps * rows:rows(low + 1, high + 1):to { dtype = "double" }
  return (sums / STEPS + 0.5):floor():clamp(0, 255):to(placement(rows))
end

---@param rows lumat.Matrix
---@param axis lumat.NewAxis
---@param filter lumat.PictureFilter
---@return lumat.Matrix
local function resized_rows(rows, axis, filter)
  local result = lumat.zeros(axis.count, rows:ncol(), placement(rows))
  local final = math.min(axis.skipped + axis.count, axis.size) - 1
  for first = math.max(axis.skipped, 0), final, BAND do
    local last = math.min(first + BAND - 1, final)
    local band = lumat.scope(band_of, rows, rows:nrow() / axis.size, filter, first, last)
    result:rows(first - axis.skipped + 1, last - axis.skipped + 1):copy(band)
  end
  return result
end

--- Gives the same whole numbers from 0 to 255 as Pillow 13, which rounds after each axis. It takes
--- the height first only if that shrinks by more than twice as many pixels as the width.
---@param lines lumat.Matrix
---@param width integer
---@param down lumat.NewAxis
---@param across lumat.NewAxis
---@param filter lumat.PictureFilter
---@return lumat.Matrix
function resize.as_pillow(lines, width, down, across, filter)
  local function resized_columns(columns)
    return resized_rows(columns, across, filter)
  end
  if lines:nrow() - down.size > math.max(2 * (width - across.size), 0) then
    return along_width(resized_rows(lines, down, filter), width, resized_columns)
  end
  return resized_rows(lumat.scope(along_width, lines, width, resized_columns), down, filter)
end

local TORCH_CUBIC = cubic(-0.75)

--- The pixels at the ends repeat, and the filter does not widen when shrinking.
---@param rows lumat.Matrix
---@param count integer
---@return lumat.Matrix
local function interpolated_rows(rows, count)
  local old, nearest = rows:nrow(), {}
  for place = -2, old + 1 do
    nearest[place + 3] = math.max(1, math.min(place + 1, old))
  end
  local weights = TORCH_CUBIC(distances({ 0, count - 1 }, { -2, old + 1 }, old / count, "cpu"))
  return weights:to(placement(rows)) * rows:take_rows(nearest)
end

--- As PyTorch's interpolate with the mode "bicubic". It has a gradient.
---@param lines lumat.Matrix
---@param width integer
---@param size lumat.ImageSize
---@return lumat.Matrix
function resize.as_torch(lines, width, size)
  return along_width(interpolated_rows(lines, size[1]), width, function(columns)
    return interpolated_rows(columns, size[2])
  end)
end

return resize
