--- The key `layer_types` of config.json, which tells the layers whose attention has a window.
local members = require "lumat.nn.members"
local settings = require "lumat.models.loading.settings"

local FULL, SLIDING = "full_attention", "sliding_attention"
local TYPES = settings.one_or_more(settings.one_of(FULL, SLIDING))

local layer_types = { FULL = FULL, SLIDING = SLIDING, RULE = { TYPES, optional = true } }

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

--- The types of the layers that the model now has.
---@param model nn.Class
---@return string[]
function layer_types.of(model)
  local types = {}
  for k, layer in ipairs(model:part("layers")) do
    local attention = members.unwrapped(members.unwrapped(layer):part("attention"))
    types[k] = attention.window and SLIDING or FULL
  end
  return types
end

return layer_types
