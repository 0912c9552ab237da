--- Cepstral mean and variance normalization of a Kaldi archive, one utterance in memory at a time.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local args = require "cmvn.options"
local command = require "command"
local ffi = require "ffi"
local lumat = require "lumat"
local read_utt2spk = require "cmvn.utt2spk"
local specifier = require "cmvn.specifier"

ffi.cdef "int isatty(int descriptor);"
local STDERR = 2
local EVERYONE = "global" -- the one group of global statistics

---@alias GroupOf fun(utterance: string): string
---@alias StatsByGroup table<string, lumat.Stats>

---@param message string
local function fail(message, ...)
  error(message:format(...), 0)
end

---@return GroupOf
local function grouping()
  local speaker_of = args.utt2spk and read_utt2spk(args.utt2spk)
  return function(utterance)
    if not speaker_of then
      return args.per == "global" and EVERYONE or utterance
    end
    return speaker_of[utterance] or fail("%s does not list it", args.utt2spk)
  end
end

---@param name string
---@return lumat.EntryIterator
local function open(name)
  return lumat.each(name, { device = args.device })
end

--- Goes through the utterances, with progress on a terminal.
---@param task string
---@param next_entry lumat.EntryIterator
---@param work fun(utterance: string, frames: lumat.Matrix): lumat.Matrix
---@return lumat.EntryIterator iterator over each utterance and the result of its work
local function pass(task, next_entry, work)
  local is_terminal = ffi.C.isatty(STDERR) == 1
  local utterance_count, frame_count, shown_at = 0, 0, nil
  local previous = {} -- the matrices of the last utterance, which need not wait for the collector
  return function()
    for _, matrix in ipairs(previous) do
      matrix:free()
    end
    local utterance, frames = next_entry()
    if is_terminal and (not utterance or os.time() ~= shown_at) then
      shown_at = os.time()
      -- The cursor goes back to the start, so that an error would replace the line.
      local progress = "%s: %d utterances, %d frames%s"
      io.stderr:write(
        progress:format(task, utterance_count, frame_count, utterance and "\r" or "\n")
      )
    end
    if not (utterance and frames) then
      return nil
    end
    utterance_count, frame_count = utterance_count + 1, frame_count + frames:nrow()
    if frames:nrow() == 0 then
      return utterance, frames
    end
    local ok, result = pcall(lumat.scope, work, utterance, frames)
    if not ok then
      local problem = tostring(result):gsub("^.-%.lua:%d+: ", "")
      fail("%s: utterance %s: %s", args.input, utterance, problem)
    end
    previous = { frames, result }
    return utterance, result
  end
end

--- Runs through the entries, and gives them a second time from a temporary file.
---@param next_entry lumat.EntryIterator
---@return lumat.EntryIterator
local function replay(next_entry)
  local mktemp = assert(io.popen("mktemp"))
  local path = mktemp:read() or fail("standard input is read twice, through a temporary file")
  mktemp:close()
  local ok, result = pcall(function()
    lumat.save("ark:" .. path, next_entry)
    return open("ark:" .. path)
  end)
  os.remove(path)
  return ok and result or error(result, 0)
end

---@param group_of GroupOf
---@return StatsByGroup
---@return lumat.EntryIterator input from its start again
local function gather_stats(group_of)
  local stats = {}
  local gather_next = pass("gathering statistics", open(args.input), function(utterance, frames)
    local group = group_of(utterance)
    stats[group] = stats[group] and stats[group]:update(frames) or frames:colstats()
    return frames
  end)
  if specifier.is_stream(args.input) then
    return stats, replay(gather_next)
  end
  repeat
  until not gather_next()
  return stats, open(args.input)
end

---@return StatsByGroup
local function load_stats()
  local saved = lumat.load_stats(args.load_stats)
  if type(saved) ~= "table" and args.per == "speaker" then
    fail("%s has global statistics, so leave out --utt2spk", args.load_stats)
  elseif type(saved) == "table" and args.per == "global" and not saved[EVERYONE] then
    fail("%s has statistics per speaker, which need --utt2spk", args.load_stats)
  end
  return type(saved) == "table" and saved or { [EVERYONE] = saved }
end

---@param stats StatsByGroup
local function save_stats(stats)
  local name = args.save_stats
  if not next(stats) then
    fail("%s has no frames to take statistics of", args.input)
  elseif specifier.is_table(name) then
    lumat.save_stats(name, stats)
  elseif args.per ~= "global" then
    lumat.save_stats(args.kaldi_stats and "ark:" .. name or name, stats)
  elseif args.kaldi_stats then
    lumat.save(name, stats[EVERYONE]:to_kaldi(), { format = "kaldi", text = args.text })
  else
    lumat.save_stats(name, stats[EVERYONE])
  end
end

---@return lumat.EntryIterator
local function normalized_input()
  local group_of = grouping()
  local stats, input -- without `stats`, each utterance gives its own
  if args.load_stats then
    stats = load_stats()
  elseif args.save_stats or args.per ~= "utterance" then
    stats, input = gather_stats(group_of)
  end
  if args.save_stats then
    save_stats(stats)
  end

  return pass("normalizing", input or open(args.input), function(utterance, frames)
    local group = group_of(utterance)
    if stats and not stats[group] then
      local hint = args.per == "utterance" and "; others need --utt2spk or --per global" or ""
      fail("%s has no statistics of the %s %s%s", args.load_stats, args.per, group, hint)
    end
    frames:normalize(frames, { mode = args.mode, ddof = args.ddof, stats = stats and stats[group] })
    return args.splice > 0 and frames:expand_frm(args.splice) or frames
  end)
end

command.run(function()
  -- The input is first touched once the output has opened, so that a bad name shows at once.
  local next_entry
  lumat.save(args.output, function()
    next_entry = next_entry or normalized_input()
    return next_entry()
  end, { text = args.text, scp = args.scp })
end)
