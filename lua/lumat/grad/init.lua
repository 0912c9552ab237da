--- lumat.grad: runs a function while a tape records, then plays the tape backwards.
local Tape = require "lumat.grad.tape"
local check = require "lumat.check"
local internal = require("lumat.native").internal
local unused_rows = require "lumat.grad.unused_rows"

local CALL = "lumat.grad"

local LOSS = check.kind("a 1x1 float or double matrix (see allsum and allmean)", function(value)
  return check.REAL_MATRIX.accepts(value) and value:nrow() == 1 and value:ncol() == 1
end)

---@param tape lumat.Tape
---@param loss lumat.Matrix
---@return lumat.Matrix, table<any, lumat.Matrix>, any ...
local function differentiate(tape, loss, ...)
  check.argument(CALL, "the first result of f", loss, LOSS)
  local others, count = { ... }, select("#", ...)
  for k = 1, count do
    if tape:slot_of(others[k]) then
      others[k] = others[k]:detach()
    end
  end
  unused_rows.reset()
  local detached, gradients = loss:detach(), tape:gradients_of(loss)
  unused_rows.reset()
  return detached, gradients, unpack(others, 1, count)
end

---@generic Key
---@param f fun(): lumat.Matrix, ...: any
---@param params table<Key, lumat.Matrix>
---@return lumat.Matrix loss
---@return table<Key, lumat.Matrix> gradients
---@return any ... the other results of f
return function(f, params, ...)
  if internal.is_recording() then
    check.fail(CALL, "a grad inside a grad has no gradient; call it before or after the outer one")
  end
  check.argument(CALL, "f", f, check.FUNCTION)
  local keys = check.matrices(CALL, "params", params)
  check.no_more(CALL, ...)
  local tape = Tape.new(params, keys)
  return differentiate(tape, tape:run(f))
end
