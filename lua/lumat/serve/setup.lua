--- What a worker's thread must know to load the model that the host itself would load. It is noted
--- as the worker is made, since nginx then clears the environment, and an editor changes folders.
local families = require "lumat.models.families"
local internal = require("lumat.native").internal
local locate = require "lumat.models.loading.locate"
local lumat = require "lumat"
local native = require "lumat.serve.native"

---@class lumat.WorkerSetup
---@field path string for package.path
---@field cpath string
---@field model? string its path
---@field problem? string why there is none
---@field load_options lumat.ModelOptions
---@field families table<string, string|false>
---@field threads integer
---@field max_batch? integer
---@field max_positions? integer
---@field allows_tf32 boolean

--- Neovim and LÖVE have loaders of their own, so these folders need not be on Lua's paths.
local LUA_FOLDER = debug.getinfo(1, "S").source:match("^@(.*)lumat/serve/setup%.lua$") or ""

---@param templates string as in package.path
---@return string
local function absolute(templates)
  return (templates:gsub("[^;]+", native.absolute))
end

---@param name string
---@param load_options lumat.ModelOptions
---@param opts lumat.WorkerOptions
---@return lumat.WorkerSetup
return function(name, load_options, opts)
  local is_found, found = pcall(locate.model, "models.start", name)
  local allows_tf32, device = internal.chosen_settings()
  load_options.device = load_options.device
    or device
    or (os.getenv("LUMAT_DEVICE") or ""):match(".+")
  local adapter = load_options.adapter and locate.search(load_options.adapter)
  load_options.adapter = adapter and native.absolute(adapter) or load_options.adapter
  return {
    path = absolute(("%s?.lua;%s?/init.lua;%s"):format(LUA_FOLDER, LUA_FOLDER, package.path)),
    cpath = absolute(native.folder .. "/?.so;" .. package.cpath),
    model = is_found and native.absolute(found) or nil,
    problem = not is_found and found:match("models%.start: .*") or nil,
    load_options = load_options,
    families = families.modules(),
    threads = opts.threads or lumat.threads(),
    max_batch = opts.max_batch,
    max_positions = opts.max_positions,
    allows_tf32 = allows_tf32,
  }
end
