-- Convolution and pooling in plain Lua. The options are those of the operations; with `size` a row
-- is an image, and without it a frame.
local Grid = require "spec.support.grid"

local windows = {}

local function along(axis, value, default)
  return type(value) == "table" and value[axis] or value or default
end

-- For each window along an axis, the position of each tap, from 0. The padding lies outside.
local function positions(opts, axis, length, default_stride)
  local kernel, dilation = along(axis, opts.kernel), along(axis, opts.dilation, 1)
  local stride, padding = along(axis, opts.stride, default_stride), along(axis, opts.padding, 0)
  local list = {}
  for start = -padding, length + padding - 1 - (kernel - 1) * dilation, stride do
    local taps = {}
    for tap = 1, kernel do
      taps[tap] = start + (tap - 1) * dilation
    end
    list[#list + 1] = taps
  end
  return list
end

-- For each pixel of the result, the input's pixel at each tap, from 0, or false in the padding.
local function pixels_under(x, opts, pools)
  local heights, width = opts.lengths or { x.nrow }, 1
  local columns = { { 0 } }
  if opts.size then
    heights, width = Grid.full(1, x.nrow, opts.size[1]).values, opts.size[2]
    columns = positions(opts, 2, width, pools and along(2, opts.kernel) or 1)
  end
  local all, top = {}, 0
  for _, height in ipairs(heights) do
    local lines = height > 0 and positions(opts, 1, height, pools and along(1, opts.kernel) or 1)
    for _, ys in ipairs(lines or {}) do
      for _, xs in ipairs(columns) do
        local taps = {}
        for _, y in ipairs(ys) do
          for _, col in ipairs(xs) do
            local is_inside = y >= 0 and y < height and col >= 0 and col < width
            taps[#taps + 1] = is_inside and (top + y) * width + col
          end
        end
        all[#all + 1] = taps
      end
    end
    top = top + height
  end
  return all
end

-- Zeros, for a result with so many pixels and channels.
local function blank_result(x, opts, pixels, channels, pools)
  if not opts.size then
    return Grid.full(pixels, channels, 0)
  end
  return Grid.full(x.nrow, #pixels_under({ nrow = 1 }, opts, pools) * channels, 0)
end

local function channels_of(x, opts)
  return opts.size and x.ncol / (opts.size[1] * opts.size[2]) or x.ncol
end

local function add(grid, k, term)
  grid.values[k] = grid.values[k] + term
  grid.scales[k] = (grid.scales[k] or 0) + math.abs(term)
end

-- The result. With `grad` also the gradients of x, the weight and the bias.
function windows.convolve(x, weight, bias, opts, grad)
  local all, channels, outputs = pixels_under(x, opts), channels_of(x, opts), weight.nrow
  local inputs, per_group = channels / (opts.groups or 1), outputs / (opts.groups or 1)
  local y = blank_result(x, opts, #all, outputs)
  local of_x, of_weight = Grid.full(x.nrow, x.ncol, 0), Grid.full(outputs, weight.ncol, 0)
  local of_bias = Grid.full(1, outputs, 0)
  for window, taps in ipairs(all) do
    for output = 0, outputs - 1 do
      local k = (window - 1) * outputs + output + 1
      local g, first_input = grad and grad.values[k] or 0, math.floor(output / per_group) * inputs
      add(y, k, bias and bias.values[output + 1] or 0)
      add(of_bias, output + 1, g)
      for tap = 1, #taps do
        for input = 0, taps[tap] and inputs - 1 or -1 do
          local i = taps[tap] * channels + first_input + input + 1
          local j = (output * inputs + input) * #taps + tap
          add(y, k, x.values[i] * weight.values[j])
          add(of_x, i, g * weight.values[j])
          add(of_weight, j, g * x.values[i])
        end
      end
    end
  end
  return y, of_x, of_weight, of_bias
end

-- The result, with `kind` "max" or "avg". With `grad` also the gradient of x.
function windows.pool(kind, x, opts, grad)
  local all, channels = pixels_under(x, opts, true), channels_of(x, opts)
  local y, of_x = blank_result(x, opts, #all, channels, true), Grid.full(x.nrow, x.ncol, 0)
  for window, taps in ipairs(all) do
    for channel = 1, channels do
      local chosen = {}
      for _, pixel in ipairs(taps) do
        local i = pixel and pixel * channels + channel
        if i and kind == "avg" then
          chosen[#chosen + 1] = i
        elseif i and (not chosen[1] or x.values[i] > x.values[chosen[1]]) then
          chosen[1] = i
        end
      end
      local count = kind == "avg" and opts.count_include_pad ~= false and #taps or #chosen
      local k = (window - 1) * channels + channel
      for _, i in ipairs(chosen) do
        add(y, k, x.values[i] / count)
        add(of_x, i, (grad and grad.values[k] or 0) / count)
      end
    end
  end
  return y, of_x
end

return windows
