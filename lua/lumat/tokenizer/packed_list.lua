--- A read-only list of strings that lie in one string, each after its length in eight bytes, as in
--- GGUF. As Lua's own strings, a vocabulary would take a third of a small model's start.
local packed_list = {}

--- The native tokenizer finds the bytes in the metatable.
---@param bytes string
---@param count integer
---@return string[] list whose length only packed_list.length tells
function packed_list.new(bytes, count)
  local ends = { [0] = 0 } -- of the items, as far as they have been asked for
  local function item(_, k)
    if type(k) ~= "number" or k < 1 or k > count then
      return nil
    end
    for j = #ends, k - 1 do
      local a, b, c, d = bytes:byte(ends[j] + 1, ends[j] + 4) -- the other four are 0
      ends[j + 1] = ends[j] + 8 + a + 2 ^ 8 * b + 2 ^ 16 * c + 2 ^ 24 * d
    end
    return bytes:sub(ends[k - 1] + 9, ends[k])
  end
  return setmetatable({}, { __index = item, packed_strings = bytes, length = count })
end

--- Of a packed list, or of any other.
---@param list any[]
---@return integer
function packed_list.length(list)
  return (getmetatable(list) or {}).length or #list
end

return packed_list
