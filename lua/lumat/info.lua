--- lumat.info: what lumat sees, as text for a bug report.
local native = require "lumat.native"
local lumat, internal = native.module, native.internal

local VARIABLES = {
  "LUMAT_DEVICE",
  "LUMAT_SIMD",
  "LUMAT_EXTENSIONS",
  "OMP_NUM_THREADS",
  "CUDA_VISIBLE_DEVICES",
  "OPENBLAS_CORETYPE",
}

--- What a function returns, or else its error: a report is needed most when something fails.
---@param find fun(argument: any): any
---@param argument any
---@return any
local function outcome(find, argument)
  local succeeded, result = pcall(find, argument)
  return succeeded and result or tostring(result):gsub("^.-lumat%.[%w_]+: ", "")
end

---@return string
local function instruction_set()
  local sets = { lumat.simd() }
  return #sets == 1 and sets[1] or ("%s (also %s)"):format(sets[1], table.concat(sets, ", ", 2))
end

---@return string
local function default_placement()
  local probe = lumat.empty(0, 0)
  return ("%s on %s"):format(probe:dtype(), probe:device())
end

---@param name string
---@return string
local function device_named(name)
  return lumat.empty(0, 0, { device = name }):device()
end

---@return string
local function automatic_device()
  local chosen = device_named("auto")
  if chosen ~= "cpu" then
    return chosen
  end
  local gpu = outcome(device_named, "cuda")
  local starts = gpu:find("^cuda:%d+$")
  return "cpu, because " .. (starts and "the CUDA stand-in is used only when it is named" or gpu)
end

---@param device string
---@return string
local function autocast_precision(device)
  local units = internal.bfloat16_units(device)
  return units and "bfloat16, with " .. units or "float"
end

---@return string
return function()
  local lines = {}
  local function add(label, value)
    lines[#lines + 1] = value and ("%-17s %s"):format(label .. ":", value)
  end
  add("lumat", lumat._VERSION)
  add("Lua", jit.version)
  add("instruction set", outcome(instruction_set))
  add("threads", lumat.threads())
  add("BLAS", internal.describe_blas())
  local has_devices, devices = pcall(lumat.devices)
  for _, name in ipairs(has_devices and devices or {}) do
    add(name, outcome(internal.describe_device, name))
    add(name .. " autocast", outcome(autocast_precision, name))
  end
  add("default", outcome(default_placement))
  add('"auto"', outcome(automatic_device))
  for _, name in ipairs(VARIABLES) do
    add(name, os.getenv(name))
  end
  return table.concat(lines, "\n")
end
