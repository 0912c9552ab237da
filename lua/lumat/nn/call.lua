--- What calling a layer does around its forward, so that an error says where it arose and harms
--- no cache.
local KVCache = require "lumat.nn.kv_cache"
local check = require "lumat.check"
local tree = require "lumat.nn.tree"

--- The layer that the latest error left, so that the next one out can say which child it was.
local failed = setmetatable({}, { __mode = "v" })

--- Adds to an error a line on the layer that it passes through.
---@param layer nn.Class
---@param input any
---@param succeeded boolean
---@return any ...
local function traced(layer, input, succeeded, ...)
  local problem = ...
  if succeeded and layer.takes_geometry and select("#", ...) == 2 and select(2, ...) == nil then
    return (...) -- a trailing nil would be one argument too many in nn.mse(target, layer(x))
  elseif succeeded or type(problem) ~= "string" then
    return check.relay(succeeded, ...)
  end
  local place = ""
  for _, child in ipairs(problem == failed.problem and tree.children(layer) or {}) do
    if child.layer == failed.layer and place == "" then
      place = ("%q of "):format(child.name)
    end
  end
  local line = ("\n  in %s%s, given %s"):format(place, tree.heading(layer), check.describe(input))
  failed.layer, failed.problem = layer, select(2, pcall(check.relay, false, problem .. line))
  error(failed.problem, 0)
end

--- Calls `forward`. A cache among the options is checked first, and put back after an error.
---@param layer nn.Class
---@return any ...
return function(layer, ...)
  local opts = select(-1, nil, ...)
  local cache = type(opts) == "table" and rawget(opts, "cache")
  if KVCache.KIND.accepts(cache) then
    cache:check_owner(layer.class_name, layer)
    return traced(layer, (...), cache:protected_forward(layer, ...))
  end
  return traced(layer, (...), pcall(layer.forward, layer, ...))
end
