--- lumat's side of bench/transcribe.py: luajit bench/transcribe.lua MODEL WEIGHTS
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local audio = require "lumat.audio"
local models = require "lumat.models"
local seconds = require "clock"
local serve = require "serve"

local model = models.load(arg[1], { device = "cpu", weights = arg[2] })

serve {
  transcribe = function(words)
    local start = seconds()
    local text = model:transcribe(audio.each(words[1], { rate = 16000 }), { language = words[2] })
    return { seconds() - start, text }
  end,
}
