--- Cuts the text files in a folder into passages that are short enough to embed whole.
local command = require "command"
local valid_utf8 = require("lumat.tokenizer").valid_utf8

local MOST_BYTES = 600

---@class Passage
---@field place string the file and line
---@field text string

--- Hidden files and folders, such as .git, are left out.
---@param folder string
---@return string[]
local function files_in(folder)
  local quoted = "'" .. folder:gsub("^[-!(]", "./%0"):gsub("'", [['\'']]) .. "'"
  local find = "find -H %s -mindepth 1 -name '.*' -prune -o -xtype f -print0"
  local pipe, paths = assert(io.popen(find:format(quoted))), {}
  for path in pipe:read("*a"):gmatch("%Z+") do
    paths[#paths + 1] = path
  end
  pipe:close()
  table.sort(paths)
  return paths
end

--- Unix's line ends, and no byte order mark.
---@param path string
---@return string
local function read_text(path)
  local text = command.read_file(path)
  if text:find("%z") or valid_utf8(text) ~= text then
    error(path .. ": not text in UTF-8", 0)
  end
  return (text:gsub("^\u{FEFF}", ""):gsub("\r\n?", "\n"))
end

--- How much of the text's start is one passage: up to the end of a paragraph, or else of a
--- sentence, a word or a character.
---@param text string
---@return integer
local function passage_length(text)
  return text:find("\n%s*\n")
    or #text <= MOST_BYTES and #text
    or #(text:match("^(.+[.!?])%s") or text:match("^(.+)%s") or text:match("^(.+)[^\x80-\xBF]"))
end

---@param passages Passage[]
---@param path string
---@param text string
local function add_passages(passages, path, text)
  local line, counted, start = 1, 1, text:find("%S")
  while start do
    line, counted = line + select(2, text:sub(counted, start):gsub("\n", "")), start
    local after = start + passage_length(text:sub(start, start + MOST_BYTES))
    local words = text:sub(start, after - 1):gsub("%s+", " "):gsub(" $", "")
    passages[#passages + 1] = { place = ("%s:%d"):format(path, line), text = words }
    start = text:find("%S", after)
  end
end

---@param folder string
---@return Passage[]
return function(folder)
  local passages = {}
  for _, path in ipairs(files_in(folder)) do
    local is_text, result = pcall(read_text, path)
    if is_text then
      add_passages(passages, path, result)
    else
      io.stderr:write("skipping ", result, "\n")
    end
  end
  return passages
end
