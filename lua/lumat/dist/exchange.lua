--- Moves matrices between ranks that have agreed on their shapes and dtypes.
local ffi = require "ffi"
local internal = require("lumat.native").internal
local messages = require "lumat.dist.messages"
local world = require "lumat.dist.world"

local exchange = {}

--- Runs the part of a call that follows the agreement. An error there, such as a lack of memory,
--- leaves the other ranks within a message, so it must not be caught: it ends the job.
---@param call string
---@param action function
function exchange.or_end_job(call, action, ...)
  if world.size == 1 then
    return
  end
  local succeeded, problem = pcall(action, ...)
  if not succeeded then
    io.stderr:write(("%s: %s\n"):format(call, tostring(problem)))
    os.exit(1)
  end
end

---@param matrices lumat.Matrix[]
---@param root integer
function exchange.broadcast(matrices, root)
  for _, message in ipairs(messages.of(matrices)) do
    local row = world.rank == root and message:pack() or message:host_row()
    world.broadcast(internal.data(row), message:bytes(), root)
    if world.rank ~= root then
      message:unpack()
    end
  end
end

--- Each matrix becomes the sum over the ranks of factor·matrix.
---@param matrices lumat.Matrix[]
---@param factor number this rank's
function exchange.sum(matrices, factor)
  for _, message in ipairs(messages.of(matrices)) do
    world["sum_" .. message.dtype](internal.data(message:pack(factor)), message.length)
    message:unpack()
  end
end

local number = ffi.new("double[1]")
local ADDRESS_OF_NUMBER = tonumber(ffi.cast("uintptr_t", number)) --[[@as integer]]

--- The sum of the ranks' values. It cannot fail, so it needs no guard.
---@param value number
---@return number
function exchange.total(value)
  number[0] = value
  if world.size > 1 then
    world.sum_double(ADDRESS_OF_NUMBER, 1)
  end
  return number[0]
end

return exchange
