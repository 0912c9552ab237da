--- Reads Kaldi's table from utterance to speaker.
local command = require "command"
local specifier = require "cmvn.specifier"

---@param name string a path, which may have the prefix ark:
---@return table<string, string> speaker_of
return function(name)
  local function fail(message, ...)
    error(name .. ": " .. message:format(...), 0)
  end

  local path, prefix = specifier.split(name)
  if path:find("|%s*$") then
    fail(
      "this is a pipe, and lumat never runs one; let the shell run it: <(%s)",
      path:match("(.-)%s*|%s*$")
    )
  elseif prefix and (not prefix.ark or prefix.p) then
    fail("utt2spk is read as ark: alone, and without the option p")
  end
  local text = path == "-" and io.read("*a") or command.read_file(path)
  if text:find("%z") then
    fail("there are zero bytes; text must be saved as UTF-8")
  end

  local speaker_of, number = {}, 0
  for line in (text:gsub("^\xEF\xBB\xBF", ""):gsub("\r\n?", "\n") .. "\n"):gmatch("(.-)\n") do
    number = number + 1
    local utterance, speaker = line:match("^%s*(%S+)%s+(%S+)%s*$")
    if utterance and (speaker_of[utterance] or speaker) ~= speaker then
      fail("line %d gives %s a second speaker", number, utterance)
    elseif utterance then
      speaker_of[utterance] = speaker
    elseif line:find("%S") then
      fail("line %d must be an utterance and its speaker, and no more", number)
    end
  end
  return speaker_of
end
