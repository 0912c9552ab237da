--- The facts about dtypes and block formats, from the tables that the kernels are built on.
local internal = require("lumat.native").internal

local dtypes = {}

--- Every kernel exists for the reals. Compact dtypes and quantized formats only store weights.
---@alias lumat.DTypeKind "real"|"integer"|"compact"|"quantized"

---@class lumat.DTypeTraits
---@field name string
---@field kind lumat.DTypeKind
---@field bytes number for each value, with its share of a block's scales
---@field is_writable boolean false for a format that lumat only reads

--- By name.
---@type table<string, lumat.DTypeTraits>
dtypes.traits = {}
for _, row in ipairs(internal.dtypes) do
  dtypes.traits[row.name] = row
end

---@param name any
---@return lumat.DTypeKind? kind unless lumat has no such dtype
function dtypes.kind(name)
  local row = dtypes.traits[name]
  return row and row.kind
end

--- The names of these kinds that lumat can convert to, in the order of the tables.
---@param ... lumat.DTypeKind
---@return string[]
function dtypes.names(...)
  local names = {}
  for _, kind in ipairs { ... } do
    for _, row in ipairs(internal.dtypes) do
      names[#names + 1] = row.kind == kind and row.is_writable and row.name or nil
    end
  end
  return names
end

return dtypes
