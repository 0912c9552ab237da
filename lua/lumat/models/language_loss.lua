--- model:loss: a language model's mean cross-entropy for the next token. The logits of a long text
--- would be larger than the model, so they are made and used up a block of rows at a time.
local Batch = require "lumat.models.batch"
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local lumat = require "lumat"
local sum_of_parts = require "lumat.grad.sum_of_parts"

-- Enough that reading the head's weights for each block costs little.
local ROWS_AT_ONCE = 128

local OPTIONS = {
  lengths = { check.TABLE },
  ignore = { check.list("a list of places in ids, from 1", check.SIZE.accepts), {} },
}

--- The rows that predict an id, and those ids.
---@param call string
---@param batch lumat.Batch
---@param ignored integer[]
---@return integer[] rows, integer[] labels
local function predictions(call, batch, ignored)
  local ids, count = batch.ids, Batch.count_of(batch.ids)
  ids = type(ids) == "table" and ids or ids:clone():reshape(1, count):totable()[1]
  local is_left_out, rows, labels = {}, {}, {}
  for _, place in ipairs(ignored) do
    if place > count then
      check.fail(call, "ignore has the place %s, but there are %d ids", place, count)
    end
    is_left_out[place] = true
  end
  for _, first in ipairs((Batch.bounds(batch.lengths))) do
    is_left_out[first] = true
  end
  for place = 1, count do
    if not is_left_out[place] then
      rows[#rows + 1], labels[#labels + 1] = place - 1, ids[place]
    end
  end
  return rows, labels
end

---@param model nn.Class
---@param call string
---@param batch lumat.Batch
---@param ignored integer[]
---@return lumat.Matrix
local function mean_loss(model, call, batch, ignored)
  local rows, labels = predictions(call, batch, ignored)
  local states = model:states(batch):take_rows(rows)
  if #rows == 0 then
    return states:allsum()
  end
  local blocks = math.ceil(#rows / ROWS_AT_ONCE)
  local function block_loss(number)
    local first = math.floor((number - 1) * #rows / blocks) + 1
    local last = math.floor(number * #rows / blocks)
    local logits = model:logits(states:rows(first, last))
    return lumat.cross_entropy(logits, { unpack(labels, first, last) }):allsum()
  end
  return sum_of_parts(blocks, block_loss) / #rows
end

---@param model nn.Class
---@param ids lumat.Indices
---@param ... lumat.LossOptions?
---@return lumat.Matrix
local function loss(model, ids, ...)
  local call = model.class_name .. ":loss"
  local opts = check.options(call, OPTIONS, ...)
  local batch = Batch.new(call, model.context, OPTIONS, ids, { lengths = opts.lengths })
  return check.relay(pcall(lumat.scope, mean_loss, model, call, batch, opts.ignore))
end

return check.method("model:loss", Layer.KIND, loss)
