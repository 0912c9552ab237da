--- Run by host.cpp: turns each row of the host's scores into probabilities, in the host's memory.
local lumat = require "lumat"

local buffer, nrow, ncol = ...
local scores = lumat.wrap(buffer, nrow, ncol, { dtype = "float" })
scores:softmax(scores)
