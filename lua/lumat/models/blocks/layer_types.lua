--- The keys of config.json that tell which layers' attention has a window.
local members = require "lumat.nn.members"
local settings = require "lumat.models.loading.settings"

local FULL, SLIDING = "full_attention", "sliding_attention"
local TYPES = settings.one_or_more(settings.one_of(FULL, SLIDING))

local layer_types = { FULL = FULL, SLIDING = SLIDING, RULE = { TYPES, optional = true } }

--- The key `sliding_window`, whose default is not what null means.
---@param folder lumat.ModelFolder
---@return integer?
function layer_types.sliding_window(folder)
  local is_null = folder:text("config.json"):find('"sliding_window"%s*:%s*null')
  local rule = { settings.SIZE, not is_null and 4096 or nil, optional = true }
  return folder:settings("config.json", { sliding_window = rule }).sliding_window
end

--- Each layer's window, or false.
---@param config table
---@param folder lumat.ModelFolder
---@param window? integer
---@param slides fun(number: integer): boolean for a file that does not list the types
---@return (integer|false)[]
function layer_types.windows(config, folder, window, slides)
  local types, windows = config.layer_types and settings.as_list(config.layer_types), {}
  if types and #types ~= config.num_hidden_layers then
    local format = "layer_types has %d entries, but num_hidden_layers is %d"
    folder:refuse("config.json", format, #types, config.num_hidden_layers)
  end
  for k = 1, config.num_hidden_layers do
    local has_window = types and types[k] == SLIDING or not types and slides(k)
    windows[k] = has_window
      and (window or folder:refuse("config.json", "layer_types has %q, but no window", SLIDING))
  end
  return windows
end

--- Each layer's self-attention, without any wrappers.
---@param model nn.Class
---@return nn.Class[]
function layer_types.attentions(model)
  local attentions = {}
  for k, layer in ipairs(model:part("layers")) do
    attentions[k] = members.unwrapped(members.unwrapped(layer):part("attention"))
  end
  return attentions
end

--- A family's `config_of`, for the layers that the model now has.
---@param model nn.Class
---@return table
function layer_types.config_of(model)
  local types = {}
  for k, attention in ipairs(layer_types.attentions(model)) do
    types[k] = attention.window and SLIDING or FULL
  end
  return { num_hidden_layers = #types, layer_types = types }
end

return layer_types
