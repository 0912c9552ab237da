--- Cuts the text files in a folder into passages that are short enough to embed whole.
local command = require "command"
local find = require "search.find"
local printable = require("lumat.cli.terminal").printable
local valid_utf8 = require("lumat.tokenizer").valid_utf8

local MOST_BYTES, LONGEST_CHARACTER = 600, 4
local MOST_FILE_BYTES, SAMPLED_BYTES = 100e6, 2 ^ 16

---@class Passage
---@field place string the file and line
---@field text string

--- Fails for a file that is too large or starts as no text does, without reading the rest.
---@param path string
local function check_start(path)
  local file = assert(io.open(path, "rb"))
  local start, size = file:read(SAMPLED_BYTES) or "", file:seek("end")
  file:close()
  if start:find("%z") then
    error(path .. ": not text in UTF-8", 0)
  elseif size > MOST_FILE_BYTES then
    error(("%s: larger than %d MB"):format(path, MOST_FILE_BYTES / 1e6), 0)
  end
end

--- Unix's line ends, and no byte order mark.
---@param path string
---@return string
local function read_text(path)
  check_start(path)
  local text = command.read_file(path)
  if text:find("%z") or valid_utf8(text) ~= text then
    error(path .. ": not text in UTF-8", 0)
  end
  return (text:gsub("^\u{FEFF}", ""):gsub("\r\n?", "\n"))
end

--- How much of the text's start is one passage: up to the end of a paragraph, or else of a
--- sentence, a word or a character.
---@param text string with a byte more than a passage may have, if it goes on
---@param most integer bytes
---@return integer
local function passage_length(text, most)
  return text:find("\n%s*\n")
    or #text <= most and #text
    or #(text:match("^(.+[.!?])%s") or text:match("^(.+)%s") or text:match("^(.+)[^\x80-\xBF]"))
end

---@param passages Passage[]
---@param path string
---@param text string
---@param fits fun(text: string): boolean
local function add_passages(passages, path, text, fits)
  local line, counted, start = 1, 1, text:find("%S")
  while start do
    line, counted = line + select(2, text:sub(counted, start):gsub("\n", "")), start
    local after, words
    local most = 2 * MOST_BYTES
    repeat
      most = math.floor(most / 2)
      after = start + passage_length(text:sub(start, start + most), most)
      words = text:sub(start, after - 1):gsub("%s+", " "):gsub(" $", "")
    until most < 2 * LONGEST_CHARACTER or fits(words)
    passages[#passages + 1] = { place = ("%s:%d"):format(path, line), text = words }
    start = text:find("%S", after)
  end
end

---@param folder string
---@param fits fun(text: string): boolean whether the model reads all of a text
---@return Passage[]
return function(folder, fits)
  local passages = {}
  for _, path in ipairs(find(folder, "%p")) do
    local is_text, result = pcall(read_text, path)
    if is_text then
      add_passages(passages, path, result, fits)
    else
      io.stderr:write("skipping ", printable(result), "\n")
    end
  end
  return passages
end
