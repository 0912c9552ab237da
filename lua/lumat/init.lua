--- lumat: a matrix for LuaJIT that runs on the CPU or a GPU.
local core = require "lumat.native"
local element_access = require "lumat.element_access"
local foreign_memory = require "lumat.foreign_memory"
local grad = require "lumat.grad"

element_access.install(core.matrix_metatable, core.matrix_methods)
core.matrix_methods.data = foreign_memory.data
core.module.grad = grad
core.module.wrap = foreign_memory.wrap

---@type lumat
local lumat = core.module
return lumat
