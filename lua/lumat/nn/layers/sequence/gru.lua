--- A gated recurrent unit along packed sequences. Each step is that of GRUCell.
local Layer = require "lumat.nn.layer"
local Recurrent = require "lumat.nn.layers.sequence.recurrent"

local GRU = Layer.class("GRU", Recurrent)
GRU.cell, GRU.gate_count, GRU.state_names = "GRU", 3, { "h" }

return GRU
