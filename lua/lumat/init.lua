--- lumat: a matrix for LuaJIT that runs on the CPU or a GPU.
local core = require "lumat.native"
local element_access = require "lumat.element_access"

element_access.install(core.matrix_metatable, core.matrix_methods)

---@type lumat
local lumat = core.module
return lumat
