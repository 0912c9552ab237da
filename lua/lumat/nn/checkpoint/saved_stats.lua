--- The statistics that layers such as Normalize hold, as metadata of a checkpoint. Further tensors
--- would make it differ from PyTorch's state_dict.
local check = require "lumat.check"
local internal = require("lumat.native").internal
local lumat = require "lumat"
local members = require "lumat.nn.members"

local saved_stats = {}

local PREFIX = "stats."

--- Each entry is the count of rows, and then the numbers of the statistics' table.
---@param layer nn.Class
---@return table<string, string> metadata
function saved_stats.of(layer)
  local metadata = {}
  members.walk(layer, function(name, stats)
    if check.STATS.accepts(stats) and stats:count() > 0 then
      local words = { ("%d"):format(stats:count()) }
      for _, row in ipairs(internal.stats_table(stats):totable()) do
        for _, value in ipairs(row) do
          words[#words + 1] = ("%.17g"):format(value)
        end
      end
      metadata[PREFIX .. name] = table.concat(words, " ")
    end
  end)
  return metadata
end

---@param text string
---@param ncol integer
---@return lumat.Stats? stats unless the text is not for so many columns
local function parsed(text, ncol)
  local numbers, stats = {}, lumat.stats(ncol)
  for word in text:gmatch("%S+") do
    numbers[#numbers + 1] = tonumber(word) or false
    if not numbers[#numbers] then
      return nil
    end
  end
  local count, nrow = table.remove(numbers, 1), internal.stats_table(stats):nrow()
  if check.SIZE.accepts(count) and #numbers == nrow * ncol then
    local values = lumat.matrix(numbers, { dtype = "double", device = "cpu" })
    return internal.restore_stats(stats, values:reshape(nrow, ncol), count)
  end
end

--- Checks the file's statistics, and returns a function that gives them to the layer. The objects
--- that they replace stay as they are, since the script may share those.
---@param call string
---@param path string
---@param metadata table<string, string>
---@param layer nn.Class
---@return fun()
function saved_stats.prepare(call, path, metadata, layer)
  local changes = {}
  members.walk(layer, function(name, stats, holder, key)
    local text = check.STATS.accepts(stats) and metadata[PREFIX .. name]
    if text then
      local format = "%s does not have statistics of %d columns for %q"
      local new = parsed(tostring(text), stats:ncol())
        or check.fail(call, format, path, stats:ncol(), name)
      changes[#changes + 1] = { holder = holder, key = key, stats = new }
    end
  end)
  return function()
    for _, change in ipairs(changes) do
      change.holder[change.key] = change.stats
    end
  end
end

return saved_stats
