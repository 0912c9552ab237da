--- Reads lines of UTF-8 text as they arrive, in memory that does not grow with their number.
local system = require "lumat.cli.system"
local valid_utf8 = require("lumat.tokenizer").valid_utf8

local fail = require("lumat.cli.terminal").fail

local lines = {}

local LONGEST_LINE = 2 ^ 26

--- Iterates over the pieces of a file. The last is "".
---@param path? string standard input unless given
---@return fun(): string
local function pieces_of(path)
  local file = path and assert(io.open(path, "rb")) or io.stdin
  return function()
    local piece, problem = system.read_some(file)
    return piece or fail("%s: %s", path or "the input", problem)
  end
end

---@param line string
---@param is_ended boolean by a line feed
---@return string? problem
local function problem_of(line, is_ended)
  return #line > LONGEST_LINE and ("it is longer than %d MB"):format(LONGEST_LINE / 2 ^ 20)
    or (line:find("\0", 1, true) or valid_utf8(line) ~= line) and "it is not text in UTF-8"
    or not is_ended and line:find("\r.") and "lines must end in LF or CR LF, not in CR alone"
    or nil
end

--- Iterates over lists of lines, each with the number of its first. A list has only lines that
--- have arrived, so another program can wait for each answer before it sends more. A bad line is an
--- error after all before it.
---@param path? string standard input unless given
---@param most integer lines in a list
---@return fun(): string[]?, integer
function lines.batches(path, most)
  local next_piece, text, place, count, is_at_end = pieces_of(path), "", 1, 0, false

  local function read_to_line_end()
    local pieces, length = { text:sub(place) }, #text - place + 1
    while not (is_at_end or pieces[#pieces]:find("\n", 1, true) or length > LONGEST_LINE) do
      pieces[#pieces + 1] = next_piece()
      length, is_at_end = length + #pieces[#pieces], pieces[#pieces] == ""
    end
    text, place = table.concat(pieces), 1
  end

  return function()
    local batch, first = {}, count + 1
    read_to_line_end()
    while #batch < most and place <= #text do
      local line_feed = text:find("\n", place, true)
      local line = text:sub(place, (line_feed or #text + 1) - 1)
      local problem = problem_of(line, line_feed ~= nil)
      if batch[1] and (problem or not line_feed) then
        break
      elseif problem then
        fail("%sline %d: %s", path and path .. ": " or "", first, problem)
      end
      count, place = count + 1, place + #line + 1
      -- Files that were joined have a byte order mark at the start of each.
      batch[#batch + 1] = line:gsub("^\u{FEFF}", ""):gsub("\r$", "")
    end
    return batch[1] and batch or nil, first
  end
end

--- Iterates over the lines of standard input that are not blank, trimmed. A terminal gets a prompt
--- for each.
---@return fun(): string?
function lines.typed()
  local next_batch = lines.batches(nil, 1)
  return function()
    while true do
      io.stderr:write(system.is_terminal(io.stdin) and "> " or "")
      local batch = next_batch()
      local line = batch and batch[1]:match("%S.*%f[%s%z]")
      if line or not batch then
        return line
      end
    end
  end
end

return lines
