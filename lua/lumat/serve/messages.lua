--- A call's arguments or results as bytes, which another Lua state can read.
local buffer = require "string.buffer"
local check = require "lumat.check"
local dtypes = require "lumat.dtypes"
local ffi = require "ffi"
local lumat = require "lumat"
local internal = require("lumat.native").internal

local messages = {}

local DEEPEST = 90 -- string.buffer takes 100 levels
local IS_PLAIN = { boolean = true, number = true, string = true, ["nil"] = true }

--- Where a matrix was, there is a table with this key, which no other table may have.
local MATRIX = true

---@param matrix lumat.Matrix
---@return integer
local function bytes_of(matrix)
  return matrix:nrow() * matrix:ncol() * dtypes.traits[matrix:dtype()].bytes
end

---@param matrix lumat.Matrix
---@return table
local function packed(matrix)
  local nrow, ncol = matrix:shape()
  local copy = lumat.empty(nrow, ncol, { dtype = matrix:dtype(), device = "cpu" }):copy(matrix)
  return {
    [MATRIX] = ffi.string(copy:data(), bytes_of(copy)),
    nrow = nrow,
    ncol = ncol,
    dtype = matrix:dtype(),
    device = matrix:device(),
    rate = internal.rate_of(matrix:detach()),
  }
end

---@param fields table
---@return lumat.Matrix
local function unpacked(fields)
  local matrix = lumat.empty(fields.nrow, fields.ncol, { dtype = fields.dtype, device = "cpu" })
  ffi.copy(matrix:data(), fields[MATRIX], #fields[MATRIX])
  matrix = matrix:to { device = fields.device }
  return fields.rate and internal.with_rate(matrix, fields.rate) or matrix
end

--- A copy that holds only what string.buffer can write.
---@param call string
---@param value any
---@param name string|number under which the innermost table has the value
---@param depth integer
---@return any
local function plain_copy(call, value, name, depth)
  if IS_PLAIN[type(value)] then
    return value
  elseif check.is_live_matrix(value) then
    return lumat.scope(packed, value)
  elseif type(value) ~= "table" or name == "cache" and getmetatable(value) then
    local place = type(name) == "string" and check.describe(name) or "an argument or its entry"
    local what = type(value) == "table" and "a cache" or check.describe(value)
    check.fail(call, "%s is %s, which cannot pass to the worker's thread", place, what)
  elseif depth > DEEPEST then
    check.fail(call, "a table holds itself, or is nested more than %d deep", DEEPEST)
  end
  local copy = {}
  for key, entry in pairs(value) do
    if type(key) ~= "string" and type(key) ~= "number" then
      check.fail(call, "a table's keys must be names or numbers, got %s", check.describe(key))
    end
    copy[key] = plain_copy(call, entry, key, depth + 1)
  end
  return copy
end

---@param value any
---@return any
local function with_matrices(value)
  if type(value) ~= "table" then
    return value
  elseif value[MATRIX] then
    return lumat.scope(unpacked, value)
  end
  for key, entry in pairs(value) do
    value[key] = with_matrices(entry)
  end
  return value
end

---@param call string for errors
---@return string
function messages.pack(call, ...)
  return buffer.encode(plain_copy(call, { count = select("#", ...), ... }, 0, 0))
end

---@param bytes string
---@return any ...
function messages.unpack(bytes)
  local values = with_matrices(buffer.decode(bytes))
  return unpack(values, 1, values.count)
end

return messages
