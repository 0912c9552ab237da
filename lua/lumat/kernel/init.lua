--- lumat.kernel: traces a function of single elements, once, into one pass over matrices.
local Node = require "lumat.kernel.node"
local check = require "lumat.check"
local internal = require("lumat.native").internal
local traced = require "lumat.kernel.traced"

local CALL = "lumat.kernel"
local MAX_ARGUMENTS = 16

local COUNT = check.kind(("a whole number from 1 to %d"):format(MAX_ARGUMENTS), function(value)
  return check.SIZE.accepts(value) and value <= MAX_ARGUMENTS
end)

---@class lumat.Kernel
---@field [1] userdata the native program
---@field arguments lumat.Node[]
---@field result lumat.Node
---@field gradients table<integer, table> by argument, made when first needed
---@overload fun(...: lumat.Input|lumat.Traced): lumat.KernelResult
local Kernel = {}
Kernel.__index = Kernel

---@type fun(self: lumat.Kernel, ...: lumat.Input): lumat.Matrix
Kernel.rowsum = internal["kernel:rowsum"]
---@type fun(self: lumat.Kernel, ...: lumat.Input): lumat.Matrix
Kernel.colsum = internal["kernel:colsum"]
---@type fun(self: lumat.Kernel, ...: lumat.Input): lumat.Matrix
Kernel.allsum = internal["kernel:allsum"]

local run, run_into = internal.kernel, internal["kernel:into"]

---@param out lumat.Matrix
---@param ... lumat.Input
---@return lumat.Matrix out
function Kernel:into(out, ...)
  return run_into(out, self, ...)
end

--- Called by another kernel's function, a kernel becomes part of that one.
---@param kernel lumat.Kernel
---@return lumat.Traced
local function inlined(kernel, ...)
  if select("#", ...) ~= #kernel.arguments then
    check.fail(CALL, "the kernel takes %d arguments, got %d", #kernel.arguments, select("#", ...))
  end
  local replacements = {}
  for k, argument in ipairs(kernel.arguments) do
    replacements[argument] = traced.node(CALL, "argument " .. k, (select(k, ...)))
  end
  local result = Node.rebuilt(kernel.result, replacements)
  traced.check_length(result.depth)
  return traced.value(result)
end

function Kernel:__call(...)
  for k = 1, select("#", ...) do
    if type((select(k, ...))) == "cdata" and traced.is_traced((select(k, ...))) then
      return inlined(self, ...)
    end
  end
  return run(self, ...)
end

function Kernel:__tostring()
  return ("a kernel of %d argument%s"):format(#self.arguments, #self.arguments == 1 and "" or "s")
end

---@param f function
---@return integer
local function parameter_count(f)
  local signature = debug.getinfo(f, "u")
  if signature.isvararg then
    check.fail(CALL, "f takes any number of arguments; say how many, as in lumat.kernel(f, 2)")
  end
  return check.argument(CALL, "the number of f's parameters", signature.nparams, COUNT)
end

---@param result any
---@return lumat.Node
local function only_result(result, ...)
  if select("#", ...) > 0 then
    check.fail(CALL, "f must return one value, got %d", select("#", ...) + 1)
  end
  return traced.node(CALL, "the result of f", result)
end

---@param f fun(...: lumat.Traced): lumat.Element
---@param count? integer how many arguments f takes, if its parameters do not say
---@return lumat.Kernel
return function(f, count, ...)
  check.argument(CALL, "f", f, check.FUNCTION)
  check.no_more(CALL, ...)
  count = count == nil and parameter_count(f) or check.argument(CALL, "count", count, COUNT)
  local arguments, values = {}, {}
  for k = 1, count do
    arguments[k] = Node.argument()
    values[k] = traced.value(arguments[k])
  end
  local result, operations = Node.simplified(arguments, only_result(f(unpack(values))))
  traced.check_comparisons(arguments[1])
  traced.check_length(operations)
  local program = Node.program(arguments, result)
  local kernel = { program, arguments = arguments, result = result, gradients = {} }
  return setmetatable(kernel, Kernel --[[@as table]])
end
