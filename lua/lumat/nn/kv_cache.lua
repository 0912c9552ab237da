--- nn.KVCache: the keys and values that a model's attention layers have computed for one sequence.
local check = require "lumat.check"
local internal = require("lumat.native").internal
local lumat = require "lumat"
local members = require "lumat.nn.members"
local placement = require "lumat.placement"

--- One layer's buffers, of which the first `length` rows are in use.
---@alias nn.CacheEntry { keys: lumat.Matrix, values: lumat.Matrix, length: integer }

---@class nn.KVCacheBase
---@field model_name string
---@field is_own table<table, boolean> the model and all tables within it
---@field entries table<nn.Class, nn.CacheEntry>
---@field reserved integer the positions that a new buffer has room for at least
---@field before_pass? table<nn.Class, integer> the lengths as the outermost call began
local KVCache = {}
KVCache.__index = KVCache

-- A step reads the whole cache anyway, so it costs little to copy it once in so many steps.
local LEAST_SPARE_ROWS, SPARE_FRACTION = 64, 1 / 16
local EMPTY = { length = 0 }

KVCache.KIND = check.kind("a cache from nn.KVCache", function(value)
  return getmetatable(value) == KVCache
end)

---@param model nn.Class
---@return nn.KVCacheBase
function KVCache.new(model, ...)
  check.argument("nn.KVCache", "the model", model, require("lumat.nn.layer").KIND)
  check.no_more("nn.KVCache", ...)
  local is_own = { [model] = true }
  members.walk(model, function(_, value)
    if type(value) == "table" then
      is_own[value] = true
    end
  end)
  local self = { model_name = model.class_name, is_own = is_own, entries = {}, reserved = 0 }
  return setmetatable(self, KVCache)
end

---@param call string
---@param layer nn.Class
function KVCache:check_owner(call, layer)
  if not self.is_own[layer] then
    local name = type(layer) == "table" and layer.class_name or check.describe(layer)
    local format =
      "the cache belongs to another model: this %s is no part of the %s it was made for"
    check.fail(call, format, name, self.model_name)
  end
end

--- The number of positions that the layer holds, or the most that any layer holds.
---@param layer? nn.Class
---@return integer
function KVCache:length(layer, ...)
  check.no_more("cache:length", ...)
  if layer ~= nil then
    self:check_owner("cache:length", layer)
    return (self.entries[layer] or EMPTY).length
  end
  local most = 0
  for _, entry in pairs(self.entries) do
    most = math.max(most, entry.length)
  end
  return most
end

--- Notes that so many positions are about to come, so that the buffers grow to that in one step.
---@param length integer
function KVCache:reserve(length)
  self.reserved = length
end

--- The dtype in which to keep such rows. A layer's method `cache_dtype` may ask for 16 bits.
---@param layer nn.Class
---@param rows lumat.Matrix
---@return lumat.DType
function KVCache.dtype_for(layer, rows)
  return layer.cache_dtype and layer:cache_dtype() or rows:dtype()
end

--- Fails unless a layer may add to a cache now.
---@param call string
---@param layer nn.Class
---@param has_run? boolean in this call of the model
function KVCache.check_use(call, layer, has_run)
  if internal.is_recording() then
    check.fail(call, "a cache is for inference, and carries no gradient; omit it under lumat.grad")
  elseif has_run then
    local format = "this %s runs twice in one call of the model, but has one place in the cache"
    check.fail(call, format, layer.class_name)
  end
end

--- Writes the rows after those that the entry holds, and first enlarges its buffer if need be.
---@param layer nn.Class
---@param entry nn.CacheEntry
---@param name "keys"|"values"
---@param rows lumat.Matrix
---@param reserved integer
local function extend(layer, entry, name, rows, reserved)
  local buffer, length = entry[name], entry.length
  local needed = length + rows:nrow()
  local goes_on = length > 0 and buffer:dtype() ~= "double" and rows:dtype() == "float"
  local dtype = goes_on and buffer:dtype() or KVCache.dtype_for(layer, rows)
  local fits = buffer
    and buffer:ncol() == rows:ncol()
    and buffer:dtype() == dtype
    and buffer:device() == rows:device()
  if buffer and length > 0 and not fits then
    local format = "the new %s are %s, but the cache holds %s"
    check.fail(
      "cache:append",
      format,
      name,
      check.layout(rows),
      check.layout(buffer:rows(1, length))
    )
  elseif not (buffer and fits) or needed > buffer:nrow() then
    local capacity = math.max(needed, reserved)
    capacity = capacity + math.max(math.floor(capacity * SPARE_FRACTION), LEAST_SPARE_ROWS)
    local larger = lumat.empty(capacity, rows:ncol(), placement(rows, dtype)):keep()
    if buffer and length > 0 then
      larger:rows(1, length):copy(buffer:rows(1, length))
    end
    entry[name] = larger
    if buffer then
      buffer:free()
    end
  end
  entry[name]:rows(length + 1, needed):copy(rows)
end

--- Adds a layer's rows for new positions, and returns views of its rows for all positions.
---@param layer nn.Class
---@param keys lumat.Matrix
---@param values lumat.Matrix
---@return lumat.Matrix keys
---@return lumat.Matrix values
function KVCache:append(layer, keys, values, ...)
  local call = "cache:append"
  self:check_owner(call, layer)
  check.argument(call, "keys", keys, check.REAL_MATRIX)
  check.argument(call, "values", values, check.REAL_MATRIX)
  check.no_more(call, ...)
  if keys:nrow() ~= values:nrow() then
    local format = "the keys are %s and the values %s, but both need a row for each position"
    check.fail(call, format, check.shape(keys), check.shape(values))
  end
  local entry = self.entries[layer] or { length = 0 }
  KVCache.check_use(call, layer, self.before_pass and entry.length > (self.before_pass[layer] or 0))
  check.relay(pcall(extend, layer, entry, "keys", keys, self.reserved))
  check.relay(pcall(extend, layer, entry, "values", values, self.reserved))
  self.entries[layer], entry.length = entry, entry.length + keys:nrow()
  return entry.keys:rows(1, entry.length), entry.values:rows(1, entry.length)
end

--- Forgets all but the first positions. The memory stays, for the next ones.
---@param length integer
---@return nn.KVCacheBase self
function KVCache:truncate(length, ...)
  check.argument("cache:truncate", "the length", length, check.COUNT)
  check.no_more("cache:truncate", ...)
  if length > self:length() then
    check.fail("cache:truncate", "the length is %s, but the cache holds %d", length, self:length())
  end
  for _, entry in pairs(self.entries) do
    entry.length = math.min(entry.length, length)
  end
  return self
end

---@param cache nn.KVCacheBase
---@param before table<nn.Class, integer>
---@param succeeded boolean
---@return boolean succeeded, any ...
local function end_call(cache, before, succeeded, ...)
  if cache.before_pass == before then
    cache.before_pass = nil
  end
  for layer, entry in pairs(succeeded and {} or cache.entries) do
    entry.length = math.min(entry.length, before[layer] or 0)
  end
  return succeeded, ...
end

--- Calls the layer's forward as pcall would. If that fails, the cache stays as it was.
---@param layer nn.Class
---@return boolean succeeded, any ...
function KVCache:protected_forward(layer, ...)
  local before = {}
  for owner, entry in pairs(self.entries) do
    before[owner] = entry.length
  end
  self.before_pass = self.before_pass or before
  return end_call(self, before, pcall(layer.forward, layer, ...))
end

for _, name in ipairs { "append", "length", "truncate" } do
  KVCache[name] = check.method("cache:" .. name, KVCache.KIND, KVCache[name])
end

return KVCache
