--- The arguments of cmvn.lua, checked against each other.
local command = require "command"
local specifier = require "cmvn.specifier"

local parser = command.parser("cmvn.lua", "Normalizes each feature of a Kaldi archive.")
parser:argument("input", "An .ark or .scp, or ark:FILE or scp:FILE. - is standard input.")
parser:argument(
  "output",
  "An archive, or ark:FILE, ark,t:FILE or ark,scp:FILE,INDEX. - is standard output."
)
parser
  :option("--per", "Whose frames share statistics.")
  :choices { "utterance", "speaker", "global" }
parser:option("--utt2spk", "A file with an utterance and its speaker on each line.")
parser
  :option("--mode", "Centre only, or also divide by the standard or largest deviation.", "meanvar")
  :choices { "mean", "meanvar", "minmax" }
command.add_whole(parser, "--ddof", "The variance's divisor is the frames less this.", 0, 0)
command.add_whole(parser, "--splice", "Neighbours on each side to join to a frame.", 0, 0)
parser:option("--save-stats", "Keep the statistics in this file: as Kaldi does, if it has ark:.")
parser:flag("--kaldi-stats", "Save them as Kaldi does under any name: global ones as one matrix.")
parser:option(
  "--load-stats",
  "Use the statistics of this file, lumat's or Kaldi's, and compute none."
)
parser:option("--scp", "Write an index of the output to this file.")
parser:flag("--text", "Write text, not binary.")
parser:epilog [[
Unless --per is given, it is speaker with --utt2spk, else global with --load-stats or --save-stats,
else utterance. As in Kaldi, it is also utterance if their files have a prefix such as ark:.]]
local args = parser:parse()

local function is_plain_file(name)
  return name ~= nil and not specifier.is_table(name)
end

local has_stats_file = is_plain_file(args.load_stats) or is_plain_file(args.save_stats)
args.per = args.per or args.utt2spk and "speaker" or has_stats_file and "global" or "utterance"
if (args.per == "speaker") ~= (args.utt2spk ~= nil) then
  parser:error("--per speaker and --utt2spk need each other")
elseif args.per == "utterance" and has_stats_file then
  parser:error(
    "statistics are saved and loaded per speaker or globally, not per utterance, "
      .. "unless their file has a prefix such as ark:"
  )
elseif args.kaldi_stats and not args.save_stats then
  parser:error("--kaldi-stats needs --save-stats")
end

for stream, keys in pairs {
  input = { "input", "utt2spk", "load_stats" },
  output = { "output", "save_stats" },
} do
  local count = 0
  for _, key in ipairs(keys) do
    count = count + (specifier.is_stream(args[key]) and 1 or 0)
  end
  if count > 1 then
    parser:error("only one file can be standard " .. stream)
  end
end

local path, prefix = specifier.split(args.output)
if path:find("%.scp$") and not (prefix and prefix.scp) then
  parser:error(args.output .. ": the output must be an archive's file; --scp writes an index of it")
end
args.output = prefix and args.output or "ark:" .. path
args.scp = args.scp and args.scp:gsub("^scp:", "")
if specifier.is_table(args.scp) then
  parser:error("--scp takes the path of a file")
end

return args
