-- Turns right arguments into wrong ones. No string here leads out of the current folder.
local Scene = require "spec.support.mistakes.scene"
local dice = require "spec.support.mistakes.dice"
local ffi = require "ffi"
local lumat = require "lumat"
local native = require "lumat.native"

local among, chance, one_of = dice.among, dice.chance, dice.one_of

-- stylua: ignore
local NUMBERS = {
  0, -0, 1, 2, 5, -1, 0.5, 1e-320, 0 / 0, 1 / 0, -1 / 0, 1e39, 1e308, -2 ^ 31, -2 ^ 63,
  Scene.ABSURD, 2 ^ 48, 2 ^ 48 + 1, 2 ^ 53, 2 ^ 63, 2 ^ 64,
}
-- stylua: ignore
local STRINGS = {
  "", "1", "T", "int", "cpu", "cuda:99", "cuda:-1", "%s%d%", "a\0b.npy", "absent/m.npy", "m.npy",
  "m.csv", "all.ark", "saved.safetensors", ".", ("long"):rep(2000),
}
-- stylua: ignore
local KEYS = {
  0, 1, 3, 1.5, -1, Scene.ABSURD, 1 / 0, true, "dtype", "device", "format", "names", "columns",
  "header", "delimiter", "skip", "metadata", "shapes", "vectors", "scp", "stats", "betas", "root",
  "weight", "step", "momentum", "drop_last", "misspelled",
}
-- stylua: ignore
local WORDS = {
  "mn", "nm", "1n", "m1", "11", "mn_int", "mn_nerv", "row_nerv", "stats", "labels", "rows", "named",
  "matrices", "placement", "kernel", "element", "layer", "class", "optimizer",
}

local function raise()
  error("raised by the script", 0)
end

local function odd_metatable(scene)
  local anything = scene:value(among(WORDS))
  local function give()
    return anything
  end
  return one_of(
    { __index = raise, __newindex = raise, __tostring = raise, __call = raise, __concat = raise },
    { __index = give, __len = give, __call = give, __eq = give, __lt = give, __tostring = give },
    { __metatable = one_of(false, "locked", native.stats_metatable) },
    { __mode = "k" },
    native.matrix_metatable,
    native.stats_metatable
  )
end

local function nothing() end

local MAKERS = {
  nothing,
  function()
    return among(NUMBERS)
  end,
  function()
    return chance(0.5) and among(NUMBERS) or among(STRINGS)
  end,
  function(scene)
    return scene:value(among(WORDS))
  end,
  function(scene)
    local nrow, ncol = one_of(0, 1, 3, scene.m), one_of(0, 1, 2, scene.n)
    local opts = { dtype = scene:value("dtype"), device = one_of("cpu", scene.device) }
    return lumat.ones(nrow, ncol, opts)
  end,
  function()
    local extreme = one_of(Scene.ABSURD, 2 ^ 48)
    return chance(0.5) and lumat.empty(extreme, 0) or lumat.empty(0, extreme)
  end,
  function(scene)
    return setmetatable(one_of({}, { 1, 2 }, { scene:value("mn") }), odd_metatable(scene))
  end,
  function()
    local cycle = {}
    cycle[1], cycle.a = cycle, cycle
    return one_of(cycle, {}, { {} }, { 1, nil, 3 }, { [Scene.ABSURD] = 1 }, true, false)
  end,
  function()
    local foreign = one_of(io.stdin, newproxy(true), ffi.new("int64_t", 1), ffi.new("void*"))
    return one_of(foreign, foreign, raise, nothing, coroutine.create(nothing))
  end,
}

-- The matrices and statistics in a value, at any depth.
local function handles_in(value, found, seen)
  local metatable = debug.getmetatable(value)
  if type(value) == "userdata" then
    local is_handle = metatable == native.matrix_metatable or metatable == native.stats_metatable
    found[#found + 1] = is_handle and value or nil
  elseif type(value) == "table" and not seen[value] then
    seen[value] = true
    for _, key in ipairs(dice.keys(value)) do
      handles_in(rawget(value, key), found, seen)
    end
  end
  return found
end

local function free_one(arguments)
  local handles = handles_in(arguments, {}, {})
  local handle = #handles > 0 and among(handles)
  if handle then
    getmetatable(handle).__gc(handle)
  end
end

-- The fields of objects are not the script's to set, so only plain tables are spoiled within.
local function is_plain(value)
  return type(value) == "table" and debug.getmetatable(value) == nil
end

local function spoil_entry(scene, holder)
  local keys = dice.keys(holder)
  local key = #keys > 0 and chance(0.6) and among(keys) or among(KEYS)
  if is_plain(holder[key]) and chance(0.5) then
    return spoil_entry(scene, holder[key])
  end
  holder[key] = among(MAKERS)(scene)
end

return function(scene, arguments)
  local position, roll = math.random(arguments.n + 1), math.random()
  local value = arguments[position]
  if roll < 0.12 then
    free_one(arguments)
  elseif roll < 0.17 and arguments.n > 0 then -- a dot for a colon
    for k = 1, arguments.n do
      arguments[k] = arguments[k + 1]
    end
    arguments.n = arguments.n - 1
  elseif roll < 0.27 then
    arguments[position] = arguments[math.random(arguments.n + 1)]
  elseif is_plain(value) and roll < 0.65 then
    spoil_entry(scene, value)
  elseif is_plain(value) and roll < 0.8 then
    setmetatable(value, odd_metatable(scene))
  else
    arguments[position] = among(MAKERS)(scene)
    arguments.n = math.max(arguments.n, position)
  end
end
