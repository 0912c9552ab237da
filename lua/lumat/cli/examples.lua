--- Reads a file that has a JSON object on each line that is not blank.
local json = require "lumat.json"
local lines = require "lumat.cli.lines"

local fail = require("lumat.cli.terminal").fail

---@param path string
---@return table[] examples
---@return string[] places of each, for errors
return function(path)
  local examples, places = {}, {}
  for batch, first in lines.batches(path, math.huge) do
    for k, line in ipairs(batch) do
      if line:find("%S") then
        local place = ("%s: line %d"):format(path, first + k - 1)
        local is_json, example = pcall(json.decode, line)
        if not (is_json and line:find("^%s*{")) then
          local reason = is_json and "" or ": " .. example
          fail("%s: expected a whole JSON object on each line%s", place, reason)
        end
        examples[#examples + 1], places[#places + 1] = example, place
      end
    end
  end
  return examples[1] and examples or fail("%s has no examples", path), places
end
