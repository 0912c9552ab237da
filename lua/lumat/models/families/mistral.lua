--- Mistral: Llama, whose attention may have a window.
local blocks = require "lumat.models.blocks"
local llama = require "lumat.models.families.llama"

local parts, settings = llama.parts, blocks.settings

local mistral = blocks.joined(llama, {
  name = "Mistral",
  architectures = { "MistralForCausalLM", "MistralModel" },
})

mistral.config = {
  llama.config,
  settings.harmless "attention_bias mlp_bias", -- Mistral does not read them
  settings.not_implemented "layer_types", -- with which it is another family, Ministral
  intermediate_size = { settings.SIZE, 14336 },
  num_key_value_heads = { settings.SIZE, 8 },
  max_position_embeddings = { settings.SIZE, 131072 },
}

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function mistral.build(config, folder)
  config.attention_bias, config.mlp_bias = false, false
  local changes = { window = blocks.layer_types.sliding_window(folder) }
  return parts.model(config, folder, function()
    return parts.layer(config, parts.attention(config, changes))
  end, { has_windows = true })
end

return mistral
