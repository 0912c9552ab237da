--- lumat's side of bench/models/transcribe.py: luajit bench/models/transcribe.lua MODEL WEIGHTS
local audio = require "lumat.audio"
local models = require "lumat.models"
local seconds = require "bench.harness.clock"
local serve = require "bench.harness.serve"

local model = models.load(arg[1], { device = "cpu", weights = arg[2] })

serve {
  transcribe = function(words)
    local start = seconds()
    local text = model:transcribe(audio.each(words[1], { rate = 16000 }), { language = words[2] })
    return { seconds() - start, text }
  end,
}
