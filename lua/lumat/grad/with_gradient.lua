--- lumat.with_gradient: a function whose gradient the script gives.
local Tape = require "lumat.grad.tape"
local autocast = require "lumat.autocast"
local check = require "lumat.check"

local CALL = "lumat.with_gradient"

---@return table
local function pack(...)
  return { n = select("#", ...), ... }
end

--- A gradient has its argument's shape, or is larger where that was broadcast.
---@param k integer
---@param gradient any
---@param argument lumat.Matrix
local function check_gradient(k, gradient, argument)
  check.argument(CALL, ("result %d of backward"):format(k), gradient, check.REAL_MATRIX)
  local nrow, ncol = argument:shape()
  local fits = (gradient:nrow() == nrow or nrow == 1 and gradient:nrow() > 1)
    and (gradient:ncol() == ncol or ncol == 1 and gradient:ncol() > 1)
  if not fits or gradient:dtype() ~= argument:dtype() or gradient:device() ~= argument:device() then
    local message = "result %d of backward is %s, but that argument is %s"
    check.fail(CALL, message, k, check.layout(gradient), check.layout(argument))
  end
end

--- The script may keep or change what it gets and what it returns, so the tape shares neither.
---@param backward function
---@return lumat.Rule
local function rule_of(backward)
  local rule = { runs_script = true }
  function rule.backward(step)
    local count = step.n
    local values = { unpack(step, 1, count) }
    for k = 1, step.saved.n do
      values[count + k] = step.saved[k]
    end
    local grad = step:own_gradient():detach()
    local gradients = pack(backward(grad, step.output, unpack(values, 1, count + step.saved.n)))
    if gradients.n > count then
      check.fail(CALL, "backward returned %d gradients for %d arguments", gradients.n, count)
    end
    for k = 1, count do
      if step.needs[k] and gradients[k] then
        check_gradient(k, gradients[k], step[k])
        gradients[k] = gradients[k]:clone()
      end
    end
    return unpack(gradients, 1, count)
  end
  return rule
end

---@param tape lumat.Tape
---@param rule lumat.Rule
---@param arguments table
---@param needs? table<integer, lumat.Slot>
---@param output any
---@return lumat.Matrix, any ...
local function recorded(tape, rule, arguments, needs, output, ...)
  check.argument(CALL, "the first result of forward", output, check.MATRIX)
  if tape:slot_of(output) then
    local message = "forward used a matrix that depends on the parameters and is not one of its "
      .. "arguments; pass it as one, or use its m:detach()"
    check.fail(CALL, message)
  end
  local nrow, ncol = output:shape()
  if needs and nrow > 0 and ncol > 0 and check.REAL_MATRIX.accepts(output) then
    output = output:detach() -- a new handle, since forward may return the same one again
    arguments.rule, arguments.needs, arguments.saved = rule, needs, pack(...)
    arguments.autocast = autocast.current()
    tape:append(arguments, output, nrow, ncol)
  end
  return output, ...
end

---@param forward fun(...: any): lumat.Matrix, ...: any
---@param backward fun(grad: lumat.Matrix, output: lumat.Matrix, ...: any): ...: lumat.Matrix?
---@return fun(...: any): lumat.Matrix, ...: any
return function(forward, backward, ...)
  check.argument(CALL, "forward", forward, check.FUNCTION)
  check.argument(CALL, "backward", backward, check.FUNCTION)
  check.no_more(CALL, ...)
  local rule, parameter_count = rule_of(backward), debug.getinfo(forward, "u").nparams
  return function(...)
    local tape = Tape.current
    if not tape then
      return forward(...)
    end
    local arguments, constants = pack(...), { ... }
    -- Omitted arguments count too, so that the further results always reach backward in one place.
    arguments.n = math.max(arguments.n, parameter_count)
    local needs = tape:slots_of(arguments)
    for k in pairs(needs or {}) do
      constants[k] = arguments[k]:detach()
    end
    return recorded(tape, rule, arguments, needs, forward(unpack(constants, 1, select("#", ...))))
  end
end
