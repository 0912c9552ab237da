--- What the layers that slide a window share. Each keeps its settings in `window`, under the names
--- of its operation's options.
local check = require "lumat.check"

local windows = {}

---@param value any
---@param kind lumat.Kind
---@return boolean
local function is_pair(value, kind)
  return type(value) == "table"
    and #check.sorted_keys(value) == 2
    and kind.accepts(value[1])
    and kind.accepts(value[2])
end

--- One number for both axes, or {height, width}.
---@param kind lumat.Kind
---@return lumat.Kind
local function for_images(kind)
  return check.kind(kind.words .. ", or two in a list", function(value)
    return kind.accepts(value) or is_pair(value, kind)
  end)
end

windows.SIZES, windows.COUNTS = for_images(check.SIZE), for_images(check.COUNT)

--- As check.describe, but a short list shows its entries.
---@param value any
---@return string
local function setting_text(value)
  if type(value) ~= "table" or #value == 0 or #value > 4 then
    return check.describe(value)
  end
  local entries = {}
  for k = 1, #value do
    entries[k] = check.describe(value[k])
  end
  return "{" .. table.concat(entries, ", ") .. "}"
end

--- Fails unless each row of `x` is an image of that size.
---@param layer nn.Class
---@param x lumat.Matrix
---@param size integer[]
---@param channels? integer if the layer takes only so many
function windows.check_images(layer, x, size, channels)
  check.argument(layer.class_name, "the input", x, check.MATRIX)
  if not is_pair(size, check.SIZE) then
    local format = "the size must be {height, width}, as in layer(images, {28, 28}), got %s"
    check.fail(layer.class_name, format, setting_text(size))
  end
  local pixels = size[1] * size[2]
  if x:ncol() ~= pixels * (channels or math.ceil(x:ncol() / pixels)) then
    local plural = channels == 1 and "" or "s"
    local row = channels
        and ("with %d channel%s is a row of %d"):format(channels, plural, pixels * channels)
      or ("is a row of %d values for each channel"):format(pixels)
    local format = "the input is %s, but an image of %dx%d %s"
    check.fail(layer.class_name, format, check.shape(x), size[1], size[2], row)
  end
end

--- The options of the layer's operation, for one call.
---@param layer nn.Class
---@param key "size"|"lengths"
---@param geometry? integer[]
---@return table
function windows.options(layer, key, geometry)
  local opts = { [key] = geometry }
  for name, value in pairs(layer.window) do
    opts[name] = value
  end
  return opts
end

--- Checks a layer's kernel and options, and keeps copies of them as its `window`.
---@param layer nn.Class
---@param kernel integer|integer[]
---@param kind lumat.Kind the kernel's
---@param known lumat.OptionList
function windows.init(layer, kernel, kind, known, ...)
  check.argument(layer.class_name, "the kernel", kernel, kind)
  if type((...)) == "number" then
    check.fail(layer.class_name, "the options go in a table, such as { stride = %s }", (...))
  end
  local window = check.options(layer.class_name, known, ...)
  window.kernel = kernel
  for name, value in pairs(window) do
    window[name] = type(value) == "table" and { value[1], value[2] } or value
  end
  layer.window = window
end

--- The kernel and the options that were given, such as "3, padding = 1".
---@param layer nn.Class
---@return string
function windows.text(layer)
  local parts = { setting_text(layer.window.kernel) }
  for _, name in ipairs(check.sorted_keys(layer.window)) do
    if name ~= "kernel" then
      parts[#parts + 1] = ("%s = %s"):format(name, setting_text(layer.window[name]))
    end
  end
  return table.concat(parts, ", ")
end

return windows
