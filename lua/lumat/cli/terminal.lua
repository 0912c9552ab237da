--- What the command and the examples print. Text may be a model's or a file's, so none of it
--- reaches the terminal with the codes that would control it.
local causes = require "lumat.causes"
local system = require "lumat.cli.system"

local terminal = {}

local BAR_WIDTH, LABEL_WIDTH, CLEAR_LINE = 20, 24, "\r\27[K"

local has_bar, shown_bar = system.is_terminal(io.stderr) and os.getenv("TERM") ~= "dumb", nil

--- Tabs and line feeds stay.
---@param text string
---@return string
function terminal.printable(text)
  local valid = text:find("[\x80-\xFF]") and require("lumat.tokenizer").valid_utf8(text) or text
  return (valid:gsub("[%z\1-\8\11-\31\127]", "\u{FFFD}"):gsub("\xC2[\x80-\x9F]", "\u{FFFD}"))
end

--- JSON has escapes for the codes that it need not escape, too.
---@param text string
---@return string
function terminal.json_string(text)
  local function escaped(code)
    return ("\\u%04x"):format(code:byte(-1))
  end
  local quoted = require("lumat.json").encode(require("lumat.tokenizer").valid_utf8(text))
  return (quoted:gsub("\127", escaped):gsub("\xC2[\x80-\x9F]", escaped))
end

---@param bytes number
---@return string
function terminal.size(bytes)
  return bytes >= 1e9 and ("%.1f GB"):format(bytes / 1e9)
    or bytes >= 1e6 and ("%.0f MB"):format(bytes / 1e6)
    or ("%.0f kB"):format(math.ceil(bytes / 1e3))
end

--- Draws a bar on standard error, if that is a terminal.
---@param label string
---@param fraction number
---@param note? string
function terminal.progress(label, fraction, note)
  if has_bar then
    local filled = ("#"):rep(math.floor(BAR_WIDTH * fraction))
    local format = "%s [%-" .. BAR_WIDTH .. "s] %d%% %s"
    local bar =
      format:format(label:sub(-LABEL_WIDTH), filled, math.floor(100 * fraction), note or "")
    if bar ~= shown_bar then
      shown_bar = bar
      io.stderr:write(CLEAR_LINE .. terminal.printable(bar))
    end
  end
end

function terminal.end_progress()
  if shown_bar then
    shown_bar = nil
    io.stderr:write(CLEAR_LINE)
  end
end

--- Ends the command with this message.
---@param format string
---@return any
function terminal.fail(format, ...)
  error(format:format(...), 0)
end

--- An error's text in the command's terms, without its line of Lua and its cause.
---@param problem any
---@return string
function terminal.words_of(problem)
  local text = causes.split(problem):gsub("^%(command line%):%d+: ", "")
  text = text:gsub("^[^\n]-%.lua:%d+: ", ""):gsub("^models%.%l+: ", "")
  return (text:gsub("truncate = true would cut it$", "--truncate would cut it"))
end

--- Writes to standard output at once. The text must be safe already.
---@param text string
function terminal.write_raw(text)
  terminal.end_progress()
  local problem = select(2, io.stdout:write(text)) or select(2, io.stdout:flush())
  if problem then
    terminal.fail("cannot write the output: %s", problem)
  end
end

---@param text string
function terminal.write(text)
  terminal.write_raw(terminal.printable(text))
end

--- Writes one line to standard error.
---@param text string
function terminal.report(text)
  terminal.end_progress()
  io.stderr:write("lumat: " .. terminal.printable((text:gsub("\n *", " "))) .. "\n")
end

return terminal
