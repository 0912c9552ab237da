--- lumat.scope and m:keep(). A scope is a set of matrices, to which the native module adds each one
--- that the scope's coroutine makes.
local check = require "lumat.check"
local core = require "lumat.native"

local free, swap_scope = core.matrix_methods.free, core.internal.swap_scope

local scope = {}

-- Scopes hold their matrices weakly, so that the collector still serves a long one.
local WEAK_KEYS = { __mode = "k" }

---@alias lumat.MatrixSet table<lumat.Matrix, true>

---@type lumat.MatrixSet
local kept = setmetatable({}, WEAK_KEYS)
local open_count = 0 -- in all coroutines

--- The scopes that free nothing while a tape records, and that tape.
---@type table<lumat.MatrixSet, lumat.Tape>
local suspended = setmetatable({}, { __mode = "kv" })

--- The matrix behind each result of m:data(), which this table keeps alive.
---@type table<ffi.cdata*, lumat.Matrix>
scope.matrix_of_pointer = setmetatable({}, WEAK_KEYS)

--- Adds to the set each userdata among the values, within their tables, or behind their pointers.
---@param set lumat.MatrixSet
---@param ... any
---@return lumat.MatrixSet set
local function add_reachable(set, ...)
  local pending, seen = { { ... } }, {}
  local function visit(value)
    local kind = type(value)
    if kind == "userdata" then
      set[value] = true
    elseif kind == "cdata" then
      visit(scope.matrix_of_pointer[value])
    elseif kind == "table" and not seen[value] then
      seen[value], pending[#pending + 1] = true, value
    end
  end
  while #pending > 0 do
    for key, value in next, table.remove(pending) do
      visit(key)
      visit(value)
    end
  end
  return set
end

--- Ends the scope `made`, and passes on what pcall returned.
---@param made lumat.MatrixSet
---@param enclosing? lumat.MatrixSet
---@param succeeded boolean
---@return any ...
local function close(made, enclosing, succeeded, ...)
  swap_scope(enclosing)
  open_count = open_count - 1
  local Tape = package.loaded["lumat.grad.tape"]
  local tape = Tape and Tape.current
  -- Most scopes return one matrix.
  local is_simple = select("#", ...) == 1 and type((...)) == "userdata"
  local returned = is_simple and { [...] = true } or add_reachable({}, ...)
  local spares_all = tape and suspended[made] == tape
  if spares_all and enclosing then
    suspended[enclosing] = tape
  end
  for matrix in pairs(made) do
    if not (spares_all or kept[matrix] or returned[matrix] or tape and tape:needs(matrix)) then
      free(matrix)
    elseif enclosing then
      enclosing[matrix] = true
    end
  end
  if not succeeded then
    error(..., 0)
  end
  return ...
end

---@param f function
---@return any ... the results of f
function scope.run(f, ...)
  check.argument("lumat.scope", "f", f, check.CALLABLE)
  local made = setmetatable({}, WEAK_KEYS)
  open_count = open_count + 1
  return close(made, swap_scope(made), pcall(f, ...))
end

--- Makes the open scopes that end during this recording hand on all their matrices, since a
--- function that the backward pass will call may have captured any of them.
---@param tape lumat.Tape
function scope.suspend_for(tape)
  local current = swap_scope(nil)
  swap_scope(current)
  if current then
    suspended[current] = tape
  end
end

---@param matrix lumat.Matrix
---@return lumat.Matrix matrix
function scope.keep(matrix, ...)
  check.argument("lumat.keep", "self (call methods with a colon)", matrix, check.MATRIX)
  check.no_more("lumat.keep", ...)
  kept[matrix] = true
  return matrix
end

--- Keeps every matrix that a scope would spare if these values were its results.
function scope.keep_reachable(...)
  if open_count > 0 then
    add_reachable(kept, ...)
  end
end

return scope
