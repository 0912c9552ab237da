--- Packs matrices into few messages of bounded size. Where a message ends depends on shapes and
--- dtypes alone, so ranks may differ in their strides and devices.
local ffi = require "ffi"
local internal = require("lumat.native").internal
local lumat = require "lumat"

local messages = {}

local MOST_BYTES = 2 ^ 23
local ELEMENT_BYTES = { float = 4, double = 8, int = 8, half = 2, bfloat16 = 2 }

---@class dist.Message
---@field dtype lumat.DType
---@field length integer
---@field pieces lumat.Matrix[] views of the matrices
---@field device string where the pieces are, or the CPU if they are in several places
---@field gpu? string one that holds a piece
local Message = {}
Message.__index = Message

--- Kept between calls, by device and dtype.
---@type table<string, lumat.Matrix>
local buffers = {}

--- Serves all GPUs and dtypes, one message at a time.
---@type ffi.cdata*?
local pinned

--- The row in which the pieces are packed.
---@return lumat.Matrix
function Message:device_row()
  if self.device == "cpu" and self.gpu then
    return self:host_row()
  end
  local key = self.device .. self.dtype
  if not buffers[key] or buffers[key]:ncol() < self.length then
    buffers[key] = lumat.empty(1, self.length, { dtype = self.dtype, device = self.device }):keep()
  end
  return buffers[key]:cols(1, self.length)
end

--- Calls visit(piece, slot), where the slot is the piece's place in the row.
---@param row lumat.Matrix
---@param visit fun(piece: lumat.Matrix, slot: lumat.Matrix)
function Message:each_slot(row, visit)
  local last = 0
  for _, piece in ipairs(self.pieces) do
    local nrow, ncol = piece:shape()
    visit(piece, row:cols(last + 1, last + nrow * ncol):reshape(nrow, ncol))
    last = last + nrow * ncol
  end
end

--- Packs on the pieces' device, so that the message crosses to the CPU in one transfer.
---@param factor? number
---@return lumat.Matrix row on the CPU
function Message:pack(factor)
  local packed = self:device_row()
  self:each_slot(packed, function(piece, slot)
    slot:copy(piece)
  end)
  if factor then
    packed:add(packed, packed, factor, 0)
  end
  return self:host_row():copy(packed)
end

--- The row that MPI reads and writes.
---@return lumat.Matrix
function Message:host_row()
  if not self.gpu then
    return self:device_row()
  end
  pinned = pinned or ffi.cast("void*", internal.allocate_pinned(self.gpu, MOST_BYTES))
  return lumat.wrap(pinned, 1, self.length, { dtype = self.dtype })
end

--- Copies the host row into the pieces.
function Message:unpack()
  self:each_slot(self:device_row():copy(self:host_row()), function(piece, slot)
    piece:copy(slot)
  end)
end

---@return integer
function Message:bytes()
  return self.length * ELEMENT_BYTES[self.dtype]
end

--- Calls visit(view) on runs of whole rows, or on stretches of a row that is too long.
---@param matrix lumat.Matrix
---@param most integer elements in a view
---@param visit fun(view: lumat.Matrix)
local function cut(matrix, most, visit)
  local nrow, ncol = matrix:shape()
  local height = math.max(1, math.floor(most / ncol))
  for row = 1, ncol > 0 and nrow or 0, height do
    local rows = matrix:rows(row, math.min(row + height - 1, nrow))
    for col = 1, ncol, most do
      visit(rows:cols(col, math.min(col + most - 1, ncol)))
    end
  end
end

---@param matrices lumat.Matrix[]
---@return dist.Message[]
function messages.of(matrices)
  local list, latest = {}, {}
  for _, matrix in ipairs(matrices) do
    local dtype, device = matrix:dtype(), matrix:device()
    local most = MOST_BYTES / ELEMENT_BYTES[dtype]
    cut(matrix, most, function(piece)
      local message, length = latest[dtype], piece:nrow() * piece:ncol()
      if not message or message.length + length > most then
        message = setmetatable({ dtype = dtype, length = 0, pieces = {}, device = device }, Message)
        latest[dtype], list[#list + 1] = message, message
      end
      table.insert(message.pieces, piece)
      message.length = message.length + length
      message.device = message.device == device and device or "cpu"
      message.gpu = device ~= "cpu" and device or message.gpu
    end)
  end
  return list
end

return messages
