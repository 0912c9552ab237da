-- luajit spec/support/mistakes/run.lua CALLS SEED DEVICE [PATTERN]
--
-- Makes random calls, right and wrong, in a temporary folder. Prints each fault and the counts, and
-- fails if there was a fault. With a pattern, only the functions whose names match are called, and
-- each call is shown before it is made: . finds the one that crashes or hangs.
local Scene = require "spec.support.mistakes.scene"
local check = require "lumat.check"
local dice = require "spec.support.mistakes.dice"
local ffi = require "ffi"
local fingerprint = require "spec.support.mistakes.fingerprint"
local lfs = require "lfs"
local lumat = require "lumat"
local public = require "spec.support.public"
local spoil = require "spec.support.mistakes.spoil"

ffi.cdef "unsigned alarm(unsigned seconds);"

local calls, seed, device, pattern = tonumber(arg[1]), tonumber(arg[2]), arg[3], arg[4]

local SECONDS_FOR_A_CALL = 100
local SHARE_SPOILED, SHARE_RECORDED = 0.5, 0.15
-- Of the calls of kernels. The stand-in takes a second to compile one, so the rest go to the CPU.
local SHARE_COMPILED = 0.04
local LONGEST_ITERATION = 5

-- These trust what they are given.
local NEVER_SPOILED =
  { ["lumat.wrap"] = true, ["matrix.data"] = true, ["lumat.cuda_kernel"] = true }
local BINARY_OPERATORS = { add = true, sub = true, mul = true, div = true, pow = true }
local ITERATORS =
  { ["lumat.each"] = true, ["nn.batches"] = true, ["audio.each"] = true, ["audio.split"] = true }
-- Lua's own words, which name no argument of the script's call.
local UNCLEAR =
  { "attempt to", "bad argument", "stack overflow", "cannot convert", "has no member" }

local names = {}
for _, name in ipairs(dice.keys(public.functions)) do
  names[#names + 1] = name:find(pattern or "") and name or nil
end
local successes, faults = {}, {}

local function shown(name, arguments)
  local texts = {}
  for k = 1, arguments.n do
    texts[k] = check.describe(arguments[k]):sub(1, 40)
  end
  return ("%s(%s)"):format(name, table.concat(texts, ", "))
end

local function note_fault(fault, name, arguments)
  if not faults[name .. fault] then
    faults[name .. fault] = true
    print(("%s: %s"):format(shown(name, arguments), fault))
  end
end

local function check_wording(problem, name, arguments)
  for _, words in ipairs(UNCLEAR) do
    if type(problem) ~= "string" or problem:find(words, 1, true) then
      return note_fault("unclear error: " .. tostring(problem):match("[^\n]*"), name, arguments)
    end
  end
end

local function state_of(name, arguments)
  return fingerprint.of(arguments) .. (name:find("save") and fingerprint.of_current_folder() or "")
end

local function attempt(name, arguments)
  local succeeded, result = pcall(function()
    local result = public.functions[name](unpack(arguments, 1, arguments.n))
    for _ = 1, ITERATORS[name] and LONGEST_ITERATION or 0 do
      result()
    end
    return result
  end)
  if not succeeded then
    check_wording(result, name, arguments)
  end
  return succeeded, result
end

-- Within lumat.grad, with the call's matrices as the parameters.
local function attempt_recorded(name, arguments)
  local params, succeeded, result = {}, false, nil
  for k = 1, arguments.n do
    params[k] = check.REAL_MATRIX.accepts(arguments[k]) and dice.chance(0.7) and arguments[k] or nil
  end
  local has_gradients, problem = pcall(lumat.grad, function()
    succeeded, result = attempt(name, arguments)
    return lumat.allsum(succeeded and result or nil)
  end, params)
  if not has_gradients then
    check_wording(problem, name, arguments)
  end
  return succeeded
end

-- A scene of absurd sizes or of ints cannot supply every kind of argument.
local function arguments_for(name)
  local is_spoiled = not NEVER_SPOILED[name] and dice.chance(SHARE_SPOILED)
  local may_compile = name:find("^kernel%.")
  while true do
    local made, arguments = pcall(function()
      local scene = Scene.new(may_compile and not dice.chance(SHARE_COMPILED) and "cpu" or device)
      local list = scene:arguments(name)
      local receiver = list[1]
      for _ = 1, is_spoiled and dice.one_of(1, 1, 2) or 0 do
        spoil(scene, list)
      end
      -- Lua itself chooses these arguments.
      if name:find("__") and not BINARY_OPERATORS[name:match("__(.*)")] then
        list[1], list.n = receiver, name:find("__tostring") and 1 or math.max(list.n, 1)
      end
      return list
    end)
    if made then
      return arguments
    end
    check_wording(arguments, name, { n = 0 })
  end
end

local function make_call(name)
  ffi.C.alarm(SECONDS_FOR_A_CALL)
  local arguments = arguments_for(name)
  if pattern then
    io.stderr:write(shown(name, arguments), "\n")
  end
  local before = state_of(name, arguments)
  if (dice.chance(SHARE_RECORDED) and attempt_recorded or attempt)(name, arguments) then
    successes[name] = (successes[name] or 0) + 1
  elseif state_of(name, arguments) ~= before then
    note_fault("failed, but changed an argument or a file", name, arguments)
  end
end

-- Each collection may release what a finalizer of the one before let go.
local function bytes_in_use()
  for _ = 1, 8 do
    collectgarbage()
  end
  return lumat.memory("cpu").in_use + lumat.memory(device).in_use
end

local mktemp = assert(io.popen("mktemp -d"))
local folder = mktemp:read()
assert(mktemp:close() and lfs.chdir(folder))
math.randomseed(seed)
lumat.seed(seed)
local bytes_before = bytes_in_use()
for count = 1, calls do
  make_call(names[count % #names + 1])
end
jit.flush() -- compiled code holds on to the functions that it has called
local leaked = bytes_in_use() - bytes_before
for name in lfs.dir(".") do
  os.remove(name)
end
assert(lfs.rmdir(folder))

local total, never = 0, {}
for _, name in ipairs(names) do
  total = total + (successes[name] or 0)
  never[#never + 1] = not successes[name] and name or nil
end
print(("%d calls of %d functions, %.0f%% succeeded"):format(calls, #names, 100 * total / calls))
print(("%d bytes leaked; never succeeded: %s"):format(leaked, table.concat(never, " ")))
os.exit(next(faults) == nil and leaked == 0, true)
