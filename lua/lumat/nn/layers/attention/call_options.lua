--- Reads the last argument of an attention layer, and explains arguments in the wrong place.
local KVCache = require "lumat.nn.kv_cache"
local check = require "lumat.check"

---@param call string
---@param known lumat.OptionList
---@param lengths any
---@param opts any
---@return nn.AttentionInputs
return function(call, known, lengths, opts, ...)
  if KVCache.KIND.accepts(lengths) or KVCache.KIND.accepts(opts) then
    check.fail(call, "a cache is an option: layer(x, nil, { cache = cache })")
  elseif check.is_live_matrix(lengths) and known.memory then
    check.fail(call, "keys and values come from an option: layer(x, nil, { memory = m })")
  elseif type(lengths) == "table" and (lengths.cache or lengths.memory) then
    check.fail(call, "lengths must be a list, and options come third: layer(x, nil, opts)")
  end
  return check.options(call, known, opts, ...)
end
