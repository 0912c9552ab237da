--- A table from name to matrix that is read as a lumat.File is, so that layer:load takes either.
local check = require "lumat.check"
local locate = require("lumat.native").internal.locate

---@class nn.TableSource
---@field values table
local TableSource = {}
TableSource.__index = TableSource

--- The table may hold the layer's own matrices under other names. Those are copied, since loading
--- would overwrite them before they are read.
---@param values table
---@param entries nn.Entry[] the layer's
---@return nn.TableSource
function TableSource.new(values, entries)
  local is_own, safe = {}, {}
  for _, entry in ipairs(entries) do
    is_own[locate(entry.matrix) or false] = true -- an empty or freed matrix has no storage
  end
  for name, value in pairs(values) do
    safe[name] = check.is_live_matrix(value) and is_own[locate(value)] and value:clone() or value
  end
  return setmetatable({ values = safe }, TableSource)
end

---@return any[]
function TableSource:names()
  local names = {}
  for name in pairs(self.values) do
    names[#names + 1] = name
  end
  return names
end

---@param name string
---@return integer[]|string shape or, for a value that is no matrix, what it is
function TableSource:shape(name)
  local value = self.values[name]
  return check.is_live_matrix(value) and { value:shape() } or check.describe(value)
end

--- A handle of its own, which the caller may free.
---@param name string
---@param opts lumat.Placement
---@return lumat.Matrix
function TableSource:read(name, opts)
  return self.values[name]:detach():to(opts)
end

return TableSource
