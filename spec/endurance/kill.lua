-- luajit spec/endurance/kill.lua FOLDER COUNT
-- Kills a saving process so many times, and fails unless every file is then one whole version.
local host = require "spec.support.hosts.host"
local lfs = require "lfs"
local lumat = require "lumat"

local folder, count = arg[1], assert(tonumber(arg[2]))

local FORMATS = { "npy", "csv", "safetensors", "ark" }
local IS_NAMED = { safetensors = true, ark = true, scp = true }
local INDEX = folder .. "/killed.scp"

-- Both the shape and the values tell the version, so a mixture of two cannot pass for either.
local function version_of(number)
  return lumat.full(1000 + number % 100, 100, number, { dtype = "double", device = "cpu" })
end

local function save(format, number)
  local matrix = version_of(number)
  local value = IS_NAMED[format] and { first = matrix, second = matrix } or matrix
  lumat.save(folder .. "/killed." .. format, value, { scp = format == "ark" and INDEX or nil })
end

local function check(format)
  local value = lumat.load(folder .. "/killed." .. format, { device = "cpu" })
  local first = IS_NAMED[format] and value.first or value
  local expected = version_of(first:get(1, 1))
  for _, matrix in ipairs { first, IS_NAMED[format] and assert(value.second) or nil } do
    assert(lumat.ne(matrix, expected):sum() == 0, "the " .. format .. " file is broken")
  end
end

local function remove_partial_files()
  local found = false
  for name in lfs.dir(folder) do
    if name:find("%.partial$") then
      found = assert(os.remove(folder .. "/" .. name))
    end
  end
  return found
end

math.randomseed(1)
local midway, without_index = 0, 0
for kill = 1, count do
  local format = FORMATS[kill % #FORMATS + 1]
  save(format, 0)
  local child = host.fork(function()
    for number = 1, math.huge do
      save(format, number)
    end
  end)
  host.sleep(0.01 + 0.05 * math.random())
  host.kill(child)
  check(format)
  if format == "ark" and lfs.attributes(INDEX) then
    check("scp")
  elseif format == "ark" then
    without_index = without_index + 1
  end
  midway = midway + (remove_partial_files() and 1 or 0)
end
assert(midway > 0, "no kill fell within a save")
local line = "%d kills, %d of them within a save, left no broken file; %d left no .scp."
print(line:format(count, midway, without_index))
