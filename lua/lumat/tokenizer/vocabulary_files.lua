--- The files that a folder without a tokenizer.json has in its place.
local native = require "lumat.tokenizer.native"

local MOST_LINES = 4000000

--- The lines without the white space around them, and without the empty ones at the end.
---@param folder lumat.ModelFolder
---@param name string
---@return string[]
local function lines_of(folder, name)
  local text = folder:text(name):gsub("^\xEF\xBB\xBF", ""):gsub("\r\n?", "\n")
  local lines, count = {}, 0
  for line in text:gmatch("([^\n]*)\n?") do
    if #lines > MOST_LINES then
      folder:refuse(name, "the file may have %d lines", MOST_LINES)
    elseif line:find("%z") or native.repair_utf8(line) ~= line then
      folder:refuse(name, "line %d is not UTF-8; save the file as UTF-8", #lines + 1)
    end
    lines[#lines + 1] = line:match("^.*%S", line:find("%S") or #line + 1) or ""
    count = lines[#lines] == "" and count or #lines
  end
  if count == 0 then
    folder:refuse(name, "the file is empty")
  end
  return table.move(lines, 1, count, 1, {})
end

---@param folder lumat.ModelFolder
---@return string[]
local function read_merges(folder)
  local merges = {}
  for number, line in ipairs(lines_of(folder, "merges.txt")) do
    if line ~= "" and not line:find("^#version") then
      local left, right = line:match("^(%S+)%s+(%S+)$")
      if not left then
        folder:refuse("merges.txt", "line %d must have two tokens, with a space between", number)
      end
      merges[#merges + 1] = left .. " " .. right
    end
  end
  return merges
end

---@param folder lumat.ModelFolder
---@param name string vocab.txt or vocab.json
---@return table vocabulary a list of tokens, or their ids by token
---@return string[]? merges
return function(folder, name)
  if name == "vocab.txt" then
    return lines_of(folder, name)
  end
  return folder:read(name), read_merges(folder)
end
