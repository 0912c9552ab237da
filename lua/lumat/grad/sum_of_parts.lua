--- A sum of 1×1 matrices, such as a loss, of which only one part at a time is in memory. Unlike
--- lumat.recompute, it computes nothing twice: each part's gradient is taken at once, and the
--- backward pass only scales the total.
local InnerTape = require "lumat.grad.inner_tape"
local Tape = require "lumat.grad.tape"
local lumat = require("lumat.native").module
local scope = require "lumat.scope"

---@type lumat.Rule
local RULE = { of_list = true }

function RULE.backward(step, grad)
  local gradients = {}
  for k = 1, step.n do
    local total = step.saved[k]
    gradients[k] = total and total:mul_grad(grad, total)
  end
  return gradients
end

---@param tape lumat.InnerTape
---@param part fun(number: integer): lumat.Matrix
---@param number integer
---@return lumat.Matrix value
---@return lumat.Matrix[] gradients so far
local function differentiate(tape, part, number)
  local value = tape:run(function()
    return part(number)
  end)
  local slot = tape:slot_of(value)
  if slot then
    slot:add(value:create():fill(1), 1, 1, true)
  end
  return value:detach(), tape:backward()
end

---@param count integer from 1
---@param part fun(number: integer): lumat.Matrix
---@return lumat.Matrix
return function(count, part)
  if count == 1 then
    return scope.run(part, 1)
  end
  local outer, values = Tape.current, {}
  local tape = outer and InnerTape.within(outer)
  for number = 1, count do
    values[number] = tape and scope.run(differentiate, tape, part, number)
      or scope.run(part, number)
  end
  local sum = lumat.concat_cols(values):allsum()
  if outer and tape and tape.inputs[1] then
    local saved = {}
    Tape.run(nil, function()
      for k, input in ipairs(tape.inputs) do
        saved[k] = input.gradient and input:own_gradient()
      end
    end)
    outer:append(tape:fill_step({ saved = saved }, RULE), sum, 1, 1)
  end
  return sum
end
