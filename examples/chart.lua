--- Line charts as SVG, one below the other, over the steps 1, 2, 3, ...
local valid_utf8 = require("lumat.tokenizer").valid_utf8

local chart = {}

---@alias Panel { label: string, values: number[] }

local WIDTH, PANEL_HEIGHT = 640, 220
local LEFT, RIGHT, TOP, BOTTOM = 70, 20, 30, 30
local TITLE_HEIGHT, FOOT_HEIGHT = 30, 20
local MOST_X_TICKS, Y_STEPS = 10, 4

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }
local NOT_XML = "\239\191[\190\191]" -- U+FFFE and U+FFFF

---@param x number
---@param y number
---@param anchor "start"|"middle"|"end"
---@param content string
---@return string
local function text(x, y, anchor, content)
  local escaped = valid_utf8(content):gsub("[&<>]", ENTITIES):gsub("%c", " "):gsub(NOT_XML, " ")
  return ('<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>'):format(x, y, anchor, escaped)
end

---@param value number
---@return boolean
local function is_finite(value)
  return math.abs(value) < math.huge
end

--- Round limits that hold the finite values, and the round step between ticks.
---@param values number[]
---@return number, number, number
local function scale_for(values)
  local low, high = math.huge, -math.huge
  for _, value in ipairs(values) do
    if is_finite(value) then
      low, high = math.min(low, value), math.max(high, value)
    end
  end
  if low > high then
    low, high = 0, 1
  end
  local least_step = math.max(high - low, 0.01 * math.abs(high), 1e-6) / Y_STEPS
  local power = 10 ^ math.floor(math.log10(least_step))
  local ratio = least_step / power
  local step = power * (ratio <= 1 and 1 or ratio <= 2 and 2 or ratio <= 5 and 5 or 10)
  return math.floor(low / step) * step, (math.floor(high / step) + 1) * step, step
end

---@param parts string[]
---@param panel Panel
---@param offset number
local function draw_panel(parts, panel, offset)
  local count, bottom = #panel.values, offset + PANEL_HEIGHT - BOTTOM
  local low, high, step = scale_for(panel.values)
  local function x_of(k)
    return LEFT + (WIDTH - LEFT - RIGHT) * (k - 0.5) / count
  end
  local function y_of(value)
    return bottom - (PANEL_HEIGHT - TOP - BOTTOM) * (value - low) / (high - low)
  end

  table.insert(parts, text(LEFT, offset + TOP - 10, "start", panel.label))
  for tick = low, high + step / 2, step do
    local line = '<path d="M%d %.1fH%d" stroke="#ddd"/>'
    table.insert(parts, line:format(LEFT, y_of(tick), WIDTH - RIGHT))
    table.insert(parts, text(LEFT - 8, y_of(tick) + 4, "end", ("%.4g"):format(tick)))
  end
  for k = 1, count, math.ceil(count / MOST_X_TICKS) do
    table.insert(parts, text(x_of(k), bottom + 18, "middle", tostring(k)))
  end
  local points = {}
  for k, value in ipairs(panel.values) do
    if is_finite(value) then
      local x, y = x_of(k), y_of(value)
      table.insert(points, ("%.1f,%.1f"):format(x, y))
      table.insert(parts, ('<circle cx="%.1f" cy="%.1f" r="3" fill="#1f6fb2"/>'):format(x, y))
    end
  end
  local curve = '<polyline points="%s" fill="none" stroke="#1f6fb2" stroke-width="2"/>'
  table.insert(parts, curve:format(table.concat(points, " ")))
end

---@param title string
---@param x_label string
---@param panels Panel[] each with at least one value
---@return string svg
function chart.render(title, x_label, panels)
  local height = TITLE_HEIGHT + #panels * PANEL_HEIGHT + FOOT_HEIGHT
  local opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%d" '
    .. 'font-family="sans-serif" font-size="13">'
  local parts = {
    opening:format(WIDTH, height, WIDTH),
    '<rect width="100%" height="100%" fill="white"/>',
    text(WIDTH / 2, TITLE_HEIGHT - 8, "middle", title),
    text((LEFT + WIDTH - RIGHT) / 2, height - 10, "middle", x_label),
  }
  for k, panel in ipairs(panels) do
    draw_panel(parts, panel, TITLE_HEIGHT + (k - 1) * PANEL_HEIGHT)
  end
  return table.concat(parts, "\n") .. "\n</svg>\n"
end

return chart
