--- The constant matrices of Kaldi's features.
local spectrum = require "lumat.audio.spectrum"

local cached, cos, pi = spectrum.cached, math.cos, math.pi

local matrices = {}

--- Each is a function of an angle that runs from 0 to 2π over the frame.
---@type table<string, fun(angle: number): number>
-- stylua: ignore
matrices.WINDOWS = {
  povey = function(angle) return (0.5 - 0.5 * cos(angle)) ^ 0.85 end,
  hanning = function(angle) return 0.5 - 0.5 * cos(angle) end,
  hamming = function(angle) return 0.54 - 0.46 * cos(angle) end,
  blackman = function(angle) return 0.42 - 0.5 * cos(angle) + 0.08 * cos(2 * angle) end,
  sine = function(angle) return math.sin(angle / 2) end,
  rectangular = function() return 1 end,
}

matrices.fourier_basis = cached(function(size, points, window)
  return spectrum.fourier_basis(size, points, function(position)
    return matrices.WINDOWS[window](2 * pi * position / (size - 1))
  end)
end)

---@param hertz number
---@return number
local function mel(hertz)
  return 1127 * math.log(1 + hertz / 700)
end

--- A row for each filter: triangles of equal width on the mel scale, from `low` to `high` hertz.
matrices.mel_filters = cached(function(bins, points, rate, low, high)
  local first, step = mel(low), (mel(high) - mel(low)) / (bins + 1)
  return spectrum.tabulate(bins, math.floor(points / 2), function(bin, k)
    return spectrum.triangle((mel(k * rate / points) - first) / step, bin, bin + 1, bin + 2)
  end)
end)

--- A row for each cepstral coefficient: the orthonormal DCT-II, scaled by the lifter.
matrices.cosine_transform = cached(function(ceps, bins, lifter)
  return spectrum.tabulate(ceps, bins, function(k, bin)
    local lift = lifter == 0 and 1 or 1 + lifter / 2 * math.sin(pi * k / lifter)
    return lift * math.sqrt((k == 0 and 1 or 2) / bins) * cos(pi * k * (bin + 0.5) / bins)
  end)
end)

return matrices
