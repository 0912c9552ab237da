--- Compares the entries of a file with those that a layer or an optimizer needs.
local check = require "lumat.check"
local shapes = require "lumat.nn.shapes"

local validate = {}

local MOST_SHOWN = 3

--- Each list is sorted.
---@class nn.Mismatches
---@field missing string[]
---@field surplus any[]
---@field misshapen string[] sentences

---@param source lumat.File|nn.TableSource
---@param wanted table<string, integer[]> the shape for each name
---@return nn.Mismatches
function validate.compare(source, wanted)
  local missing, surplus, misshapen, is_present = {}, {}, {}, {}
  for _, name in ipairs(source:names()) do
    is_present[name] = true
    if not wanted[name] then
      surplus[#surplus + 1] = name
    end
  end
  table.sort(surplus, function(a, b)
    return tostring(a) < tostring(b)
  end)
  for name, shape in pairs(wanted) do
    local found = is_present[name] and source:shape(name)
    if not found then
      missing[#missing + 1] = name
    elseif type(found) ~= "table" or not shapes.agree(found, shape) then
      local what = type(found) == "table" and shapes.describe(found) or found
      local sentence = "%s is %s, but must be %s"
      misshapen[#misshapen + 1] = sentence:format(check.describe(name), what, shapes.text(shape))
    end
  end
  table.sort(missing)
  table.sort(misshapen)
  return { missing = missing, surplus = surplus, misshapen = misshapen }
end

--- Fails if there are mismatches, with the first few of each kind and the number of the rest.
---@param call string
---@param origin string
---@param mismatches nn.Mismatches
---@param advice? string
function validate.require_match(call, origin, mismatches, advice)
  local lines = {}
  for _, kind in ipairs { "missing", "surplus", "misshapen" } do
    local all, shown = mismatches[kind], {}
    for k = 1, math.min(#all, MOST_SHOWN) do
      shown[k] = kind == "misshapen" and all[k] or ("%s is %s"):format(check.describe(all[k]), kind)
    end
    shown[#shown + 1] = #all > #shown and ("and %d more"):format(#all - #shown) or nil
    lines[#lines + 1] = #all > 0 and table.concat(shown, "; ") or nil
  end
  if #lines > 0 then
    lines[#lines + 1] = advice
    check.fail(call, "%s does not fit: %s", origin, table.concat(lines, "\n  "))
  end
end

return validate
