--- lumat.dist: data-parallel work in several processes, over MPI.
require "lumat.dist.library"
local dist = require "lumat.dist.optional"
return dist
