--- A table from name to weight that is read as a lumat.File is, so that layer:load takes either.
local check = require "lumat.check"
local locate = require("lumat.native").internal.locate
local members = require "lumat.nn.members"
local methods = require("lumat.native").matrix_methods
local quantized = require "lumat.quantized"

---@class nn.TableSource
---@field values table
local TableSource = {}
TableSource.__index = TableSource

local is_quantized = quantized.KIND.accepts

---@param value any
---@return boolean
local function is_weight(value)
  return check.is_live_matrix(value) or is_quantized(value)
end

--- The weight, but with `change` applied to the matrix of its bytes.
---@param weight any
---@param change fun(storage: lumat.Matrix): lumat.Matrix
---@return any
local function with_storage(weight, change)
  local storage = change(members.storage_of(weight))
  return is_quantized(weight) and quantized.from_words(storage, weight:ncol(), weight:dtype())
    or storage
end

--- The table may hold the layer's own matrices under other names. Those are copied, since loading
--- would overwrite them before they are read.
---@param values table
---@param entries nn.Entry[] the layer's
---@return nn.TableSource
function TableSource.new(values, entries)
  local is_own, safe = {}, {}
  for _, entry in ipairs(entries) do
    is_own[locate(members.storage_of(entry.matrix)) or false] = true -- if not empty or freed
  end
  for name, value in pairs(values) do
    local is_shared = is_weight(value) and is_own[locate(members.storage_of(value))]
    safe[name] = is_shared and with_storage(value, methods.clone) or value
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
---@return integer[]|string shape or, for a value that is no weight, what it is
function TableSource:shape(name)
  local value = self.values[name]
  return is_weight(value) and { value:shape() } or check.describe(value)
end

---@param name string
---@return string
function TableSource:dtype(name)
  local value = self.values[name]
  return is_weight(value) and value:dtype() or type(value)
end

--- A matrix with a handle of its own, which the caller may free. Without a dtype, a quantized
--- weight stays so, and is a copy, which a layer may keep.
---@param name string
---@param opts lumat.ReadOptions
---@return any
function TableSource:read(name, opts)
  local value = self.values[name]
  if is_quantized(value) and not opts.dtype then
    return with_storage(value, methods.clone):to { device = opts.device }
  end
  return members.as_matrix(value):detach():to { dtype = opts.dtype, device = opts.device }
end

return TableSource
