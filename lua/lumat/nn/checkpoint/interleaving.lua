--- The two orders of the rows of queries and keys. Rope pairs the two halves of a head, or when it
--- is interleaved its neighbouring rows. Checkpoints have the first order, and Llama's GGUF files
--- the second, which a model keeps so that its weights can stay mapped.
local lumat = require "lumat"
local members = require "lumat.nn.members"
local quantized = require "lumat.quantized"

local interleaving = {}

--- The size of a head for each weight and bias that is in that order. A layer takes part with a
--- method `rotated_parts`, which gives the layers that make q and k, each with its number of heads,
--- and whether their rows are interleaved.
---@param root nn.Class
---@param is_interleaved boolean
---@return table<any, integer>
function interleaving.head_sizes(root, is_interleaved)
  local sizes = {}
  local function visit(_, layer)
    if type(layer) == "table" and type(layer.rotated_parts) == "function" then
      local heads_of, has_interleaved_rows = layer:rotated_parts()
      for part, heads in pairs(has_interleaved_rows == is_interleaved and heads_of or {}) do
        local linear = members.unwrapped(part)
        for _, weight in pairs { linear.weight, linear.bias, part.lora_B and part.lora_B.weight } do
          sizes[weight] = linear.weight:nrow() / heads
        end
      end
    end
  end
  visit("", root)
  members.walk(root, visit)
  return sizes
end

--- Only moves bytes, so it serves every format.
---@param weight any a matrix, a quantized weight, or a bias of one row
---@param size? integer of a head; without one the weight is returned as it is
---@param reorder fun(head: lumat.Matrix): lumat.Matrix
---@return any
local function by_heads(weight, size, reorder)
  if not size then
    return weight
  end
  return lumat.scope(function()
    local storage, heads = members.storage_of(weight):clone(), {}
    local rows = storage:nrow() == 1 and storage:reshape(storage:ncol(), 1) or storage
    for first = 1, rows:nrow(), size do
      heads[#heads + 1] = reorder(rows:rows(first, first + size - 1))
    end
    local result = lumat.concat_rows(heads):reshape(storage:shape())
    return type(weight) == "table" and quantized.from_words(result, weight:ncol(), weight:dtype())
      or result
  end)
end

---@param weight any
---@param size? integer
---@return any
function interleaving.interleaved(weight, size)
  return by_heads(weight, size, function(head)
    local nrow = head:nrow()
    return lumat.concat_cols { head:rows(1, nrow / 2), head:rows(nrow / 2 + 1, nrow) }
  end)
end

---@param weight any
---@param size? integer
---@return any
function interleaving.in_halves(weight, size)
  return by_heads(weight, size, function(head)
    local nrow, ncol = head:shape()
    local pairs_of_rows = head:reshape(nrow / 2, 2 * ncol)
    return lumat.concat_rows { pairs_of_rows:cols(1, ncol), pairs_of_rows:cols(ncol + 1, 2 * ncol) }
  end)
end

return interleaving
