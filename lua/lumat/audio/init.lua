--- lumat.audio: sound files, and the features of speech that Kaldi and Whisper compute from them.
local features = require "lumat.audio.features"
local sound = require "lumat.audio.sound"

---@class audio
local audio = {}

audio.load = sound.load
audio.each = sound.each
audio.resample = sound.resample
audio.split = require "lumat.audio.split"

audio.fbank = features.fbank
audio.mfcc = features.mfcc
audio.deltas = require "lumat.audio.deltas"
audio.log_mel = require "lumat.audio.log_mel"

return audio
