--- From a sound file to digits: filter-bank features, two convolutions, a GRU, and CTC.
local audio = require "lumat.audio"
local lumat = require "lumat"
local nn = require "lumat.nn"

local RATE = 22050 -- espeak-ng's, which spares its files the resampling
local BINS = 32
local QUIETEST_SPEECH, RANGE = 14, 14 -- as logarithms of energy
local WIDTH = 64
local CLASS_OF_ZERO = 2 -- after the blank

local Recognizer = nn.class("Recognizer")

function Recognizer:init()
  -- The strides leave a frame for each 40 ms.
  self.layers = nn.Sequential {
    nn.Conv1d(BINS, WIDTH, 5, { stride = 2, padding = 2 }),
    nn.ReLU(),
    nn.Conv1d(WIDTH, WIDTH, 5, { stride = 2, padding = 2 }),
    nn.ReLU(),
    nn.GRU(WIDTH, WIDTH, { bidirectional = true }),
    nn.Linear(2 * WIDTH, CLASS_OF_ZERO + 9),
    nn.LogSoftmax(),
  }
end

--- A row for each 10 ms of a sound file.
---@param path string
---@return lumat.Matrix
function Recognizer.features_of(path)
  local samples = audio.load(path, { rate = RATE })
  local energies = audio.fbank(samples, { rate = RATE, bins = BINS, high_freq = 4000 })
  -- Measured from the loudest, the volume does not matter, and silence always looks the same.
  local loudest = math.max(energies:nrow() > 0 and energies:max() or 0, QUIETEST_SPEECH)
  return ((energies - loudest):clamp(-RANGE, 0) + RANGE / 2) / (RANGE / 4)
end

---@param utterances lumat.Matrix[] the features of each
---@return lumat.Matrix log_probs
---@return integer[] lengths
function Recognizer:forward(utterances)
  local lengths = {}
  for k, features in ipairs(utterances) do
    lengths[k] = features:nrow()
  end
  return self.layers(lumat.concat_rows(utterances), lengths)
end

---@param utterances lumat.Matrix[]
---@param texts string[]
---@return lumat.Matrix
function Recognizer:loss(utterances, texts)
  local targets = {}
  for k, text in ipairs(texts) do
    targets[k] = {}
    for digit in text:gmatch("%d") do
      table.insert(targets[k], CLASS_OF_ZERO + digit)
    end
  end
  local log_probs, lengths = self(utterances)
  return nn.ctc_loss(log_probs, targets, { lengths = lengths })
end

---@param features lumat.Matrix
---@return string
function Recognizer:transcribe(features)
  local digits = {}
  for k, class in ipairs(nn.ctc_decode((self { features }))[1]) do
    digits[k] = class - CLASS_OF_ZERO
  end
  return table.concat(digits, " ")
end

return Recognizer
