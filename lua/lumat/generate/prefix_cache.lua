--- Remembers which ids a cache holds, and from which weights, so that a later prompt need not read
--- the start that it shares with them.
local dtypes = require "lumat.dtypes"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local ties = require "lumat.nn.ties"

local prefix_cache = {}

--- For each cache, the generation that used it last. The cache holds the first of those ids.
---@type table<nn.KVCache, { ids: integer[], fingerprint: lumat.Matrix? }>
local contents = setmetatable({}, { __mode = "k" })

--- A row that changes with any of the model's weights: their products with a fixed row. Matrices do
--- not count their writes, and could not see those through a pointer. It takes a token's time.
---@param model nn.Class
---@return lumat.Matrix
local function fingerprint_of(model)
  local parts, device = {}, nil
  for _, entry in ipairs(members.entries(model)) do
    local is_integer = dtypes.kind(entry.matrix:dtype()) == "integer"
    local weight = is_integer and entry.matrix:to { dtype = "double" } or entry.matrix
    local dtype = dtypes.kind(weight:dtype()) == "real" and weight:dtype() or "float"
    local probe = lumat.arange(1, weight:ncol(), { dtype = dtype, device = weight:device() }):sin()
    device = device or weight:device()
    parts[#parts + 1] = lumat.linear(probe, weight):to { dtype = "double", device = device }
  end
  return lumat.concat_cols(parts):to { device = "cpu" }
end

--- Notes that the cache is about to get other ids.
---@param cache? nn.KVCache
function prefix_cache.forget(cache)
  contents[cache or false] = nil
end

--- Keeps of the cache what this model would compute again for these ids, but for the last id, whose
--- logits are needed. Returns what to give to `remember` once the cache has the rest.
---@param cache nn.KVCache
---@param model nn.Class
---@param ids integer[] of one generation, to which it adds
---@return table content
function prefix_cache.keep_common_start(cache, model, ids)
  local earlier = contents[cache] or {}
  if earlier.ids == ids then
    return earlier
  end
  local old = earlier.fingerprint
  local new = lumat.autocast("float", lumat.scope, fingerprint_of, model):keep()
  local is_current = old and old:ncol() == new:ncol() and ties.are_equal(old, new)
  local most, common = is_current and math.min(cache:length(), #ids - 1) or 0, 0
  while common < most and earlier.ids[common + 1] == ids[common + 1] do
    common = common + 1
  end
  cache:truncate(common)
  return { ids = ids, fingerprint = not model.training and new or nil } -- dropout does not repeat
end

---@param cache nn.KVCache
---@param content table
function prefix_cache.remember(cache, content)
  contents[cache] = content
end

return prefix_cache
