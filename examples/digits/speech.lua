--- Random strings of digits, spoken by espeak-ng in many voices.
local lumat = require "lumat"

local speech = {}

local LEAST_DIGITS, MOST_DIGITS = 3, 7
local ACCENTS = { "en-us", "en-gb", "en-gb-scotland", "en-gb-x-rp", "en-gb-x-gbclan", "en-029" }
local VOICES = { "m1", "m2", "m3", "m4", "m5", "m6", "m7", "f1", "f2", "f3", "f4", "f5" }

--- From lumat's generator, so that one seed decides everything.
---@param least integer
---@param most integer
---@return integer
local function random(least, most)
  local fraction = lumat.rand(1, 1, { dtype = "double", device = "cpu" }):item()
  return least + math.floor(fraction * (most - least + 1))
end

--- So many different strings, such as "4 0 7".
---@param count integer
---@return string[]
function speech.random_texts(count)
  local texts, is_taken = {}, {}
  while #texts < count do
    local digits = {}
    for k = 1, random(LEAST_DIGITS, MOST_DIGITS) do
      digits[k] = random(0, 9)
    end
    local text = table.concat(digits, " ")
    texts[#texts + 1] = not is_taken[text] and text or nil
    is_taken[text] = true
  end
  return texts
end

--- Writes a WAV file with a random accent, voice, speed and pitch.
---@param text string
---@param path string
function speech.speak(text, path)
  local voice = ACCENTS[random(1, #ACCENTS)] .. "+" .. VOICES[random(1, #VOICES)]
  local settings = ("-v %s -s %d -p %d"):format(voice, random(130, 210), random(25, 75))
  local status = os.execute(("espeak-ng %s -w '%s' '%s'"):format(settings, path, text))
  if status ~= 0 and status ~= true then
    error("espeak-ng failed; on Debian and Ubuntu its package is espeak-ng", 0)
  end
end

return speech
