--- Stands in for nerv's native library, so that nerv's own init.lua runs on lumat. Like that
--- library, it defines the global `nerv`.
local check = require "lumat.nerv.check"
local nerv = require "lumat.nerv"
local types = require "lumat.nerv.types"

local library = nerv --[[@as table]]
library.newmetatable = check.named("nerv.newmetatable", types.define)
library.getmetatable = types.metatable
library.setmetatable = check.named("nerv.setmetatable", types.assign)
library.typename = types.name_of
types.adopt(nerv)

local opening = getmetatable(nerv.ChunkFile)
local open = opening.__call

--- nerv's read_chunk runs a chunk's type as Lua and calls the result, so nothing but a class's name
--- may reach it. It finds a chunk by the field `_chunk_info`.
opening.__call = check.named("nerv.ChunkFile", function(...)
  local file = open(...)
  for id, metadata in pairs(file.metadata or {}) do
    local name = metadata.type:match("^nerv%.([%w_]+)$")
    if not (types.metatable(metadata.type) or name and type(library[name]) ~= "function") then
      check.fail("the type %s is no class", check.describe(metadata.type))
    end
    metadata._chunk_info = id
  end
  return file
end)

rawset(_G, "nerv", nerv)
return nerv
