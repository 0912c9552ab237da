--- A long short-term memory along packed sequences. Each step is that of LSTMCell.
local Layer = require "lumat.nn.layer"
local Recurrent = require "lumat.nn.layers.sequence.recurrent"

local LSTM = Layer.class("LSTM", Recurrent)
LSTM.cell, LSTM.gate_count, LSTM.state_names = "LSTM", 4, { "h", "c" }

return LSTM
