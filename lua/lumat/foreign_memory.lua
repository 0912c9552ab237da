--- m:data() and lumat.wrap: a matrix's memory as an FFI pointer, and the other way round.
local dtypes = require "lumat.dtypes"
local ffi = require "ffi"
local internal = require("lumat.native").internal
local scope = require "lumat.scope"

local foreign_memory = {}

--- The FFI's type for the elements of each dtype, and the reverse. A compact one shows its bits.
---@type table<string, string>, table<string, string|false>
local POINTER_TO, DTYPE_OF = {}, { void = false }
for _, name in ipairs(dtypes.names("real", "integer", "compact")) do
  local kind, bits = dtypes.kind(name), 8 * dtypes.traits[name].bytes
  local element = kind == "real" and name or (kind == "integer" and "int" or "uint") .. bits .. "_t"
  POINTER_TO[name], DTYPE_OF[element] = element .. "*", kind ~= "compact" and name or nil
end

-- Lua's own collector lets its heap grow to a little over twice what is alive.
local MOST_HEAP_GROWTH, HEAP_SLACK_KB = 3, 1024

--- What must outlive each wrapped memory, under a handle on that memory that only this table has.
---@type table<lumat.Matrix, {pointer: any, owner: any}>
local kept = {}
local is_sweep_due = false

--- After the next collection, lets go of the owners whose memory has no other handle left. Native
--- code cannot do this when the last view goes, since it may not touch the Lua state then.
local function schedule_sweep()
  is_sweep_due = true
  ffi.gc(ffi.new("char[1]"), function()
    is_sweep_due = false
    for handle in pairs(kept) do
      -- While the state closes, the handle may have been finalized already.
      local is_alive, holders = pcall(internal.holders, handle)
      if not is_alive or holders == 1 then
        kept[handle] = nil
      end
    end
    if next(kept) then
      schedule_sweep()
    end
  end)
end

local least_heap_kb = math.huge

--- An owner outlives its matrix by a collection, in which Lua counts it as alive and so puts off
--- the next one. In a loop that delay would grow without end, so this steps in.
local function collect_if_owners_pile_up()
  local heap_kb = collectgarbage("count")
  least_heap_kb = math.min(least_heap_kb, heap_kb)
  ---@diagnostic disable-next-line: param-type-mismatch
  if heap_kb > MOST_HEAP_GROWTH * least_heap_kb + HEAP_SLACK_KB and collectgarbage("isrunning") then
    collectgarbage()
    collectgarbage()
    least_heap_kb = collectgarbage("count")
  end
end

---@param pointer any
---@return string|false|nil dtype false for an untyped pointer, nil for what cannot be wrapped
---@return string description
local function dtype_behind(pointer)
  -- A light userdata is the kind that has no environment.
  if type(pointer) == "userdata" and debug.getfenv(pointer) == nil then
    return false, "a light userdata"
  elseif type(pointer) ~= "cdata" then
    return nil, pointer == nil and "nil" or "a " .. type(pointer)
  end
  local name = tostring(ffi.typeof(pointer)):match("^ctype<(.*)>$")
  local element = name:match("^([%w_]+) %*$") or name:gsub("%(&%)", ""):match("^([%w_]+) %[")
  return DTYPE_OF[element], name
end

---@param matrix lumat.Matrix
---@return ffi.cdata*
function foreign_memory.data(matrix, ...)
  local address = internal.data(matrix, ...)
  local pointer = ffi.cast(POINTER_TO[matrix:dtype()], ffi.cast("uintptr_t", address))
  scope.matrix_of_pointer[pointer] = matrix
  return pointer
end

---@param pointer lumat.Pointer
---@param nrow integer
---@param ncol integer
---@param opts? lumat.WrapOptions
---@return lumat.Matrix
function foreign_memory.wrap(pointer, nrow, ncol, opts, ...)
  local dtype, description = dtype_behind(pointer)
  if dtype == nil then
    local message = "lumat.wrap: ptr must point to writable float, double, int64_t or void, got %s"
    error(message:format(description), 2)
  end
  collect_if_owners_pile_up()
  local address = tonumber(ffi.cast("uintptr_t", ffi.cast("void*", pointer)))
  local matrix, handle = internal.wrap(address, dtype or nil, nrow, ncol, opts, ...)
  if description:find("^[%w_]+ %[") and nrow > 0 and ncol > 0 then
    local needed = ((nrow - 1) * matrix:stride() + ncol) * (dtype == "float" and 4 or 8)
    local size = ffi.sizeof(pointer --[[@as ffi.cdata*]])
    if needed > size then
      local message = "lumat.wrap: a %dx%d matrix needs %d bytes, but the array has %d"
      error(message:format(nrow, ncol, needed, size), 2)
    end
  end
  kept[handle] = { pointer = pointer, owner = opts and opts.owner }
  scope.keep_reachable(handle, kept[handle])
  if not is_sweep_due then
    schedule_sweep()
  end
  return matrix
end

return foreign_memory
