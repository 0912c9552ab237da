--- Qwen3: Qwen2 with a norm of each head's queries and keys, in place of the biases.
local blocks = require "lumat.models.blocks"
local nn = require "lumat.nn"
local qwen2 = require "lumat.models.families.qwen2"

local settings = blocks.settings

local qwen3 = blocks.joined(qwen2, {
  name = "Qwen3",
  architectures = { "Qwen3ForCausalLM", "Qwen3Model" },
  gguf = blocks.joined(qwen2.gguf, { architecture = "qwen3" }),
})

qwen3.config = {
  qwen2.config,
  head_dim = { settings.SIZE, 128 },
  attention_bias = { settings.BOOLEAN, false },
}

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function qwen3.build(config, folder)
  local opts = { eps = config.rms_norm_eps }
  return qwen2.parts.model(config, folder, function()
    return {
      query_norm = { "q_norm", nn.RMSNorm(config.head_dim, opts) },
      key_norm = { "k_norm", nn.RMSNorm(config.head_dim, opts) },
    }
  end)
end

return qwen3
