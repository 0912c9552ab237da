--- The calls of lumat.dist. A script that requires them from here also runs, as one rank, where
--- lumat was built without MPI.
local agree = require "lumat.dist.agree"
local check = require "lumat.check"
local exchange = require "lumat.dist.exchange"
local internal = require("lumat.native").internal
local lumat = require "lumat"
local world = require "lumat.dist.world"

local dist = {}

local RANK = check.kind("a rank from 0 to " .. world.size - 1, function(value)
  return type(value) == "number" and value >= 0 and value < world.size and value % 1 == 0
end)
local BROADCAST_OPTIONS = { root = { RANK, 0 } }
local AVERAGE_OPTIONS = { weight = { check.NOT_NEGATIVE } }

---@param field "rank"|"size"|"local_rank"
---@return fun(...): integer
local function getter(field)
  return function(...)
    check.no_more("dist." .. field, ...)
    return world[field]
  end
end

dist.rank = getter("rank")
dist.size = getter("size")
dist.local_rank = getter("local_rank")

--- A key as a term's name has it: on one line, and unlike any other key.
---@param key string|number
---@return string
local function entry_name(key)
  local format = type(key) == "string" and "x[%q]" or "x[%.17g]"
  return (format:format(key):gsub("\n", "n"))
end

--- The matrices of `x` in the order of their keys, and the layout of each.
---@param call string
---@param x lumat.Matrix|lumat.Matrices
---@param kind lumat.Kind
---@return lumat.Matrix[], dist.Terms
local function read_matrices(call, x, kind)
  if internal.is_recording() then
    check.fail(call, "it overwrites matrices; call it after lumat.grad has returned")
  end
  local matrices, terms = {}, {}
  local function add(name, matrix)
    if check.is_live_matrix(matrix) and not kind.accepts(matrix) then
      local dtype = (matrix:dtype() == "int" and "an " or "a ") .. matrix:dtype()
      check.fail(call, '%s is %s matrix; convert it with m:to { dtype = "double" }', name, dtype)
    end
    matrices[#matrices + 1] = check.argument(call, name, matrix, kind)
    terms[name] = check.shape(matrix) .. " " .. matrix:dtype()
  end
  if type(x) ~= "table" then
    add("x", x)
    return matrices, terms
  end
  for key in pairs(x) do
    if type(key) ~= "string" and type(key) ~= "number" then
      check.fail(call, "the keys of x must be names or numbers, got %s", check.describe(key))
    end
  end
  for _, key in ipairs(check.sorted_keys(x)) do
    add(entry_name(key), x[key])
  end
  return matrices, terms
end

--- Gives every rank the values of the root, in place.
---@generic X: lumat.Matrix|lumat.Matrices
---@param x X
---@param ... { root: integer? }? the options
---@return X x
function dist.broadcast(x, ...)
  local call, matrices, terms = "dist.broadcast", {}, {}
  agree(call, function(...)
    matrices, terms = read_matrices(call, x, check.MATRIX)
    terms.root = check.options(call, BROADCAST_OPTIONS, ...).root
    return terms
  end, ...)
  exchange.or_end_job(call, exchange.broadcast, matrices, terms.root)
  return x
end

--- Gives every rank the mean over the ranks, in place. Values with a weight of 0 are not used.
---@generic X: lumat.Matrix|lumat.Matrices
---@param x X
---@param ... { weight: number? }? the options
---@return X x
function dist.average(x, ...)
  local call, matrices, terms, weight = "dist.average", {}, {}, nil
  agree(call, function(...)
    matrices, terms = read_matrices(call, x, check.REAL_MATRIX)
    weight = check.options(call, AVERAGE_OPTIONS, ...).weight
    terms.weight = weight and "given"
    return terms
  end, ...)
  local total = weight and exchange.total(weight) or world.size
  if total == 0 or total == math.huge then
    check.fail(call, "the weights of all ranks add up to %g", total)
  end
  exchange.or_end_job(call, exchange.sum, matrices, (weight or 1) / total)
  return x
end

dist.merge = require "lumat.dist.merge"

--- Returns once every rank has called it. The agreement is itself the wait.
function dist.barrier(...)
  agree("dist.barrier", function(...)
    check.no_more("dist.barrier", ...)
    return {}
  end, ...)
end

--- Seeds rank 0 as lumat.seed(n) does, and every other rank differently.
---@param n integer
function dist.seed(n, ...)
  check.relay(pcall(lumat.seed, n, ...))
  if world.rank > 0 then
    lumat.seed(n % 2 ^ 52 + world.rank * 2 ^ 32)
  end
end

return dist
