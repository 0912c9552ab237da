--- Cepstral mean and variance normalization of a Kaldi archive, one utterance in memory at a time.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local command = require "command"
local ffi = require "ffi"
local lumat = require "lumat"

ffi.cdef "int isatty(int descriptor);"
local STDERR = 2
local EVERYONE = "" -- the one group of global statistics

local parser = command.parser("cmvn.lua", "Normalizes each feature of a Kaldi archive.")
parser:argument("input", "An .ark or .scp. A prefix of ark: or scp: tells which it is.")
parser:argument("output", "The archive to write.")
parser
  :option("--per", "Whose frames share statistics.")
  :choices { "utterance", "speaker", "global" }
parser:option("--utt2spk", "A file with an utterance and its speaker on each line.")
parser
  :option("--mode", "Centre only, or also divide by the standard or largest deviation.", "meanvar")
  :choices { "mean", "meanvar", "minmax" }
command.add_whole(parser, "--ddof", "The variance's divisor is the frames less this.", 0, 0)
command.add_whole(parser, "--splice", "Neighbours on each side to join to a frame.", 0, 0)
parser:option("--save-stats", "Keep the statistics in this file.")
parser:option("--load-stats", "Use the statistics of this file, and compute none.")
parser:option("--scp", "Write an index of the output to this file.")
parser:flag("--text", "Write text, not binary.")
parser:epilog [[
Unless --per is given, it is speaker with --utt2spk, else global with --load-stats or --save-stats,
else utterance.]]
local args = parser:parse()

local has_stats_file = args.load_stats or args.save_stats
args.per = args.per or args.utt2spk and "speaker" or has_stats_file and "global" or "utterance"
if (args.per == "speaker") ~= (args.utt2spk ~= nil) then
  parser:error("--per speaker and --utt2spk need each other")
elseif args.per == "utterance" and has_stats_file then
  parser:error("statistics are saved and loaded per speaker or globally, not per utterance")
end

---@param message string
local function fail(message, ...)
  error(message:format(...), 0)
end

--- Splits off a prefix as in Kaldi's "ark,t:feats.txt".
---@param specifier string
---@return string path
---@return lumat.Format? format
---@return boolean is_text
local function parse_specifier(specifier)
  local format, flags, path = specifier:match("^(%l%l%l)([,%l]*):(.*)$")
  if format ~= "ark" and format ~= "scp" then
    return specifier, nil, false
  elseif flags:find("scp") then
    fail("%s: give the archive alone, and its index as --scp", specifier)
  end
  return path, format, (flags .. ","):find(",t,") ~= nil
end

---@param path string
---@return table<string, string> speaker_of
local function read_utt2spk(path)
  local file = assert(io.open(path, "rb"))
  local text, problem = file:read("*a")
  file:close()
  if not text or text:find("%z") then
    fail("%s: %s", path, problem or "there are zero bytes; text must be saved as UTF-8")
  end
  local speaker_of, number = {}, 0
  for line in (text:gsub("^\xEF\xBB\xBF", ""):gsub("\r\n?", "\n") .. "\n"):gmatch("(.-)\n") do
    number = number + 1
    local utterance, speaker = line:match("^%s*(%S+)%s+(%S+)%s*$")
    if utterance and (speaker_of[utterance] or speaker) ~= speaker then
      fail("%s: line %d gives %s a second speaker", path, number, utterance)
    elseif utterance then
      speaker_of[utterance] = speaker
    elseif line:find("%S") then
      fail("%s: line %d must be an utterance and its speaker, and no more", path, number)
    end
  end
  return speaker_of
end

---@return fun(utterance: string): string group_of
local function grouping()
  local speaker_of = args.utt2spk and read_utt2spk(args.utt2spk)
  return function(utterance)
    if not speaker_of then
      return EVERYONE
    end
    return speaker_of[utterance] or fail("%s does not list it", args.utt2spk)
  end
end

--- Goes through the input, with progress on a terminal.
---@param task string
---@param work fun(utterance: string, frames: lumat.Matrix): lumat.Matrix?
---@return lumat.EntryIterator iterator over each utterance and the result of its work
local function pass(task, work)
  local path, format = parse_specifier(args.input)
  local next_entry = lumat.each(path, { format = format, device = args.device })
  local is_terminal = ffi.C.isatty(STDERR) == 1
  local utterance_count, frame_count, shown_at = 0, 0, nil
  return function()
    local utterance, frames = next_entry()
    if is_terminal and (not utterance or os.time() ~= shown_at) then
      shown_at = os.time()
      -- The cursor goes back to the start, so that an error would replace the line.
      local progress = "%s: %d utterances, %d frames%s"
      io.stderr:write(
        progress:format(task, utterance_count, frame_count, utterance and "\r" or "\n")
      )
    end
    if not utterance then
      return nil
    end
    utterance_count, frame_count = utterance_count + 1, frame_count + frames:nrow()
    if frames:nrow() == 0 then
      return utterance, frames
    end
    local ok, result = pcall(lumat.scope, work, utterance, frames)
    if not ok then
      fail("%s: utterance %s: %s", path, utterance, tostring(result):gsub("^.-%.lua:%d+: ", ""))
    end
    return utterance, result
  end
end

---@param group_of fun(utterance: string): string
---@return table<string, lumat.Stats>
local function gather_stats(group_of)
  local stats = {}
  local gather_next = pass("gathering statistics", function(utterance, frames)
    local group = group_of(utterance)
    stats[group] = stats[group] and stats[group]:update(frames) or frames:colstats()
  end)
  repeat
  until not gather_next()
  return stats
end

---@return table<string, lumat.Stats>
local function load_stats()
  local saved = lumat.load_stats(args.load_stats)
  local is_per_speaker = type(saved) == "table"
  if is_per_speaker and args.per == "global" then
    fail("%s has statistics per speaker, which need --utt2spk", args.load_stats)
  elseif not is_per_speaker and args.per == "speaker" then
    fail("%s has global statistics, so leave out --utt2spk", args.load_stats)
  end
  return is_per_speaker and saved --[[@as table]] or { [EVERYONE] = saved }
end

---@return fun(utterance: string): lumat.Stats? stats_of
local function choose_stats()
  if args.per == "utterance" then
    return function() end
  end
  local group_of = grouping()
  local stats = args.load_stats and load_stats() or gather_stats(group_of)
  if args.save_stats and not next(stats) then
    fail("%s has no frames to take statistics of", args.input)
  elseif args.save_stats then
    lumat.save_stats(args.save_stats, args.per == "global" and stats[EVERYONE] or stats)
  end
  return function(utterance)
    local group = group_of(utterance)
    return stats[group] or fail("%s has no statistics of the speaker %s", args.load_stats, group)
  end
end

command.run(function()
  local path, format, is_text = parse_specifier(args.output)
  if format == "scp" or path:find("%.scp$") or path == "-" then
    fail("%s: the output must be an archive's file; --scp writes an index of it", args.output)
  end
  local stats_of = choose_stats()
  local normalized = pass("normalizing", function(utterance, frames)
    frames:normalize(frames, { mode = args.mode, ddof = args.ddof, stats = stats_of(utterance) })
    return args.splice > 0 and frames:expand_frm(args.splice) or frames
  end)
  lumat.save(path, normalized, { format = "ark", text = args.text or is_text, scp = args.scp })
end)
