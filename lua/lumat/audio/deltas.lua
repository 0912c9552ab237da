--- Kaldi's add-deltas: the features, and beside them their derivatives in time.
local check = require "lumat.check"
local lumat = require "lumat"
local placement = require "lumat.placement"

local CPU_DOUBLES = { dtype = "double", device = "cpu" }

---@param least integer
---@param most integer
---@return lumat.Kind
local function whole_number(least, most)
  return check.kind(("a whole number from %d to %d"):format(least, most), function(value)
    return type(value) == "number" and value >= least and value <= most and value % 1 == 0
  end)
end

local OPTIONS = { order = { whole_number(0, 9), 2 }, window = { whole_number(1, 99), 2 } }

--- The slope of the best line through each row and the `window` rows on either side of it.
---@param x lumat.Matrix
---@param window integer
---@return lumat.Matrix slopes without the first and the last `window` rows
local function slopes(x, window)
  local function shifted(by)
    return x:rows(1 + window + by, x:nrow() - window + by)
  end
  local total = shifted(1) - shifted(-1)
  for k = 2, window do
    total = lumat.add(total, shifted(k) - shifted(-k), 1, k)
  end
  return total / (window * (window + 1) * (2 * window + 1) / 3)
end

---@param features lumat.Matrix
---@param order integer
---@param window integer
---@return lumat.Matrix
local function with_deltas(features, order, window)
  local nrow, margin = features:nrow(), order * window
  -- Only the features are extended by their first and last row, not each derivative again.
  local derivative =
    features:take_rows(lumat.arange(1 - margin, nrow + margin, CPU_DOUBLES):clamp(1, nrow))
  local parts = { features }
  for k = 1, order do
    derivative, margin = lumat.scope(slopes, derivative, window), margin - window
    parts[k + 1] = derivative:rows(margin + 1, margin + nrow)
  end
  return lumat.concat_cols(parts)
end

---@param features lumat.Matrix a row for each frame
---@param opts? { order: integer?, window: integer? }
---@return lumat.Matrix
return function(features, opts, ...)
  check.argument("audio.deltas", "features", features, check.REAL_MATRIX)
  opts = check.options("audio.deltas", OPTIONS, opts, ...)
  if features:nrow() == 0 then
    return lumat.empty(0, features:ncol() * (opts.order + 1), placement(features))
  end
  return lumat.scope(with_deltas, features, opts.order, opts.window)
end
