--- Prints what is said in a recording of any length, as Whisper writes it down.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local audio = require "lumat.audio"
local command = require "command"
local models = require "lumat.models"

local parser = command.parser("transcribe.lua", "Prints the words of a recording as they come.")
parser:argument("file", "A sound file, such as WAV, FLAC, Ogg or MP3.")
parser:option("--model", "A folder from scripts/fetch-model.", "openai/whisper-tiny")
parser:option("--weights", "float, half, bfloat16 or q8; by default as stored.")
parser:option(
  "--language",
  "A code such as en or de; by default the model's own, or else it is detected."
)
parser:flag("--translate", "Print an English translation.")
local args = parser:parse()

command.run(function()
  local recording = audio.each(args.file, { rate = 16000, device = "cpu" })
  local model = models.load(args.model, { device = args.device, weights = args.weights })
  local opts = { language = args.language, task = args.translate and "translate" or nil }
  local is_line_start = true
  for piece in model:stream(recording, opts) do
    io.write(is_line_start and (piece:gsub("^ ", "")) or piece)
    io.flush()
    is_line_start = false
  end
  io.write("\n")
end)
