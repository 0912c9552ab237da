--- Qwen2 and Qwen2.5: Llama with biases for q, k and v, whose later layers may have a window.
local blocks = require "lumat.models.blocks"
local llama = require "lumat.models.families.llama"
local nn = require "lumat.nn"

local layer_types, parts, settings = blocks.layer_types, llama.parts, blocks.settings

local qwen2 = blocks.joined(llama, {
  name = "Qwen2",
  architectures = { "Qwen2ForCausalLM", "Qwen2Model" },
  config_of = layer_types.config_of,
  parts = {},
})

qwen2.gguf = {
  architecture = "qwen2",
  dropped = llama.gguf.dropped .. " use_sliding_window max_window_layers layer_types",
}

qwen2.config = {
  llama.config,
  settings.harmless "attention_bias mlp_bias sliding_window", -- the last counts only if it is used
  vocab_size = { settings.SIZE, 151936 },
  intermediate_size = { settings.SIZE, 22016 },
  max_position_embeddings = { settings.SIZE, 32768 },
  use_sliding_window = { settings.BOOLEAN, false },
  max_window_layers = { settings.COUNT, 28 },
  layer_types = layer_types.RULE,
}

--- For Qwen3 too.
---@param config table
---@param folder lumat.ModelFolder
---@param changes fun(): table to the description of each layer's attention
---@return nn.Class
function qwen2.parts.model(config, folder, changes)
  config.mlp_bias = false
  local window = config.use_sliding_window and layer_types.sliding_window(folder) or nil
  local windows = layer_types.windows(config, folder, window, function(number)
    return window ~= nil and number > config.max_window_layers
  end)
  return parts.model(config, folder, function(_, number)
    local attention = blocks.joined(changes(), { window = windows[number] or nil })
    return parts.layer(config, parts.attention(config, attention))
  end, { has_windows = true })
end

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function qwen2.build(config, folder)
  config.attention_bias = true
  return qwen2.parts.model(config, folder, function()
    local inputs = config.num_attention_heads * config.head_dim
    return { output = { "o_proj", nn.Linear(inputs, config.hidden_size, { bias = false }) } }
  end)
end

return qwen2
