--- Frames, spectra and triangular filters, from which Kaldi's and Whisper's features are made.
--- A spectrum is a product with a matrix of cosines and sines, so it runs on any device.
local check = require "lumat.check"
local lumat = require "lumat"
local placement = require "lumat.placement"

local spectrum = {}

local CPU_DOUBLES = { dtype = "double", device = "cpu" }

--- A matrix from a formula of its row and column, which count from 0.
---@param nrow integer
---@param ncol integer
---@param formula fun(i: integer, j: integer): number
---@return lumat.Matrix doubles on the CPU
function spectrum.tabulate(nrow, ncol, formula)
  local matrix = lumat.empty(nrow, ncol, CPU_DOUBLES)
  local values = matrix:data()
  for i = 0, nrow - 1 do
    for j = 0, ncol - 1 do
      values[i * ncol + j] = formula(i, j)
    end
  end
  return matrix
end

--- Turns build(...) into a function(like, ...) whose result has the dtype and device of `like`,
--- and is reused until the collector takes it.
---@param build fun(...: any): lumat.Matrix
---@return fun(like: lumat.Matrix, ...: number|string): lumat.Matrix
function spectrum.cached(build)
  local results = setmetatable({}, { __mode = "v" })
  return function(like, ...)
    local key = table.concat({ like:dtype(), like:device(), ... }, " ")
    local result = results[key]
    if not check.is_live_matrix(result) then -- a weak table may hold one that has been finalized
      result = build(...):to(placement(like)):keep()
      results[key] = result
    end
    return result
  end
end

--- The samples at the positions `first` to `last`. Positions beyond either end are mirrored.
---@param samples lumat.Matrix
---@param first integer
---@param last integer
---@param repeats_ends boolean whether 1 2 3 continues as 3 2, and not as 2 1
---@return lumat.Matrix
function spectrum.mirrored(samples, first, last, repeats_ends)
  local count, shift = samples:ncol(), repeats_ends and 1 or 0
  local period = 2 * (count - 1 + shift)
  local function outside(from, to)
    local positions = {}
    for position = from, to do
      local phase = (position - 1) % period
      positions[#positions + 1] = 1 + math.min(phase, period - shift - phase)
    end
    return samples:take_cols(positions)
  end
  local inside = samples:cols(math.max(first, 1), math.min(last, count))
  return lumat.concat_cols { outside(first, 0), inside, outside(count + 1, last) }
end

--- A row for each of `count` frames of `size` samples, which start `shift` apart.
---@param samples lumat.Matrix
---@param count integer
---@param size integer
---@param shift integer
---@return lumat.Matrix
function spectrum.frames(samples, count, size, shift)
  -- With the samples laid out `shift` to a row, a frame is a few consecutive rows.
  local nrow = count + math.ceil(size / shift) - 1
  local used = samples:cols(1, (count - 1) * shift + size)
  local padding = lumat.zeros(1, nrow * shift - used:ncol(), placement(samples))
  local grid, parts = lumat.concat_cols({ used, padding }):reshape(nrow, shift), {}
  for k = 1, nrow - count + 1 do
    parts[k] = grid:rows(k, k + count - 1):cols(1, math.min(shift, size - (k - 1) * shift))
  end
  return lumat.concat_cols(parts)
end

--- The Fourier transform of windowed frames that are padded with zeros to `points` samples.
--- It stops short of half the sampling rate, where every filter is 0.
---@param size integer of a frame
---@param points integer
---@param window fun(position: integer): number from position 0
---@return lumat.Matrix basis a row of cosines for each frequency, then a row of sines for each
function spectrum.fourier_basis(size, points, window)
  local frequencies = lumat.arange(0, math.floor(points / 2) - 1, CPU_DOUBLES):trans()
  local angles = frequencies * lumat.arange(0, size - 1, CPU_DOUBLES) * (2 * math.pi / points)
  local weights = spectrum.tabulate(1, size, function(_, position)
    return window(position)
  end)
  return lumat.mul_elem(lumat.concat_rows { angles:cos(), angles:sin() }, weights)
end

--- The basis for frames of `size` samples under a Hann window. Unlike Kaldi's, it is periodic: it
--- would be 0 again one sample after the frame.
spectrum.hann_basis = spectrum.cached(function(size)
  return spectrum.fourier_basis(size, size, function(position)
    return 0.5 - 0.5 * math.cos(2 * math.pi * position / size)
  end)
end)

---@param frames lumat.Matrix
---@param basis lumat.Matrix from fourier_basis
---@return lumat.Matrix power a column for each frequency
function spectrum.power(frames, basis)
  local parts, count = lumat.linear(frames, basis), basis:nrow() / 2
  local squares = lumat.mul_elem(parts, parts)
  return squares:cols(1, count) + squares:cols(count + 1)
end

--- Rises from 0 at `left` to 1 at `peak`, and falls to 0 at `right`.
---@param x number
---@param left number
---@param peak number
---@param right number
---@return number
function spectrum.triangle(x, left, peak, right)
  return math.max(0, math.min((x - left) / (peak - left), (right - x) / (right - peak)))
end

return spectrum
