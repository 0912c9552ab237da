local options = require "lumat.cli.options"
local terminal = require "lumat.cli.terminal"

---@type lumat.Command
local transcribe = { summary = "Prints what is said in a recording, as Whisper writes it down." }

function transcribe.define(command)
  options.add_model(command)
  command:argument("file", "A sound file, such as WAV, FLAC, Ogg or MP3.")
  command:option("--language", "A code such as en or de; by default it is detected.")
  command:flag("--translate", "Print an English translation.")
  command:flag("--srt", "Print subtitles.")
end

---@param seconds number
---@return string
local function srt_time(seconds)
  local ms = math.floor(1000 * seconds + 0.5)
  local hours, minutes = math.floor(ms / 3600000), math.floor(ms / 60000) % 60
  return ("%02d:%02d:%02d,%03d"):format(hours, minutes, math.floor(ms / 1000) % 60, ms % 1000)
end

---@param pieces fun(): string?, string?, lumat.Segment?
local function print_subtitles(pieces)
  local count = 0
  for _, _, segment in pieces do
    -- An empty line would end the subtitle, and start another.
    local text = segment and segment.text:gsub("%s+", " "):match("^ ?(.-) ?$")
    if segment and text ~= "" then
      count = count + 1
      local start, stop = srt_time(segment.start), srt_time(segment.stop)
      terminal.write(("%d\n%s --> %s\n%s\n\n"):format(count, start, stop, text))
    end
  end
end

---@param pieces fun(): string?
local function print_text(pieces)
  local is_first = true
  for piece in pieces do
    terminal.write(is_first and piece:gsub("^ ", "") or piece)
    is_first = false
  end
  terminal.write("\n")
end

function transcribe.run(args)
  local opts =
    { language = args.language, task = args.translate and "translate", timestamps = args.srt }
  local pieces = options.load_capable_model(args):stream(args.file, opts);
  (args.srt and print_subtitles or print_text)(pieces)
end

return transcribe
