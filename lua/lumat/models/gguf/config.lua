--- Between config.json and the keys of GGUF that start with the architecture's name.
local check = require "lumat.check"
local read_rope = require "lumat.models.blocks.rope"
local settings = require "lumat.models.loading.settings"
local shapes = require "lumat.nn.shapes"

local config = {}

--- A key without the architecture's name, and its type.
---@alias lumat.GgufKey { [1]: string, [2]: "uint32"|"float", optional: boolean? }

---@type table<string, lumat.GgufKey>
local KEYS = {
  max_position_embeddings = { "context_length", "uint32" },
  hidden_size = { "embedding_length", "uint32" },
  intermediate_size = { "feed_forward_length", "uint32" },
  num_hidden_layers = { "block_count", "uint32" },
  num_attention_heads = { "attention.head_count", "uint32" },
  num_key_value_heads = { "attention.head_count_kv", "uint32", optional = true },
  head_dim = { "attention.key_length", "uint32", optional = true },
  vocab_size = { "vocab_size", "uint32", optional = true },
  rms_norm_eps = { "attention.layer_norm_rms_epsilon", "float" },
  rope_theta = { "rope.freq_base", "float", optional = true },
}
local KINDS = { uint32 = check.SIZE, float = check.NOT_NEGATIVE }

local HEAD_SIZES = "attention.value_length rope.dimension_count"

local OTHER_KEYS = {
  settings.each({ check.SIZE, optional = true }, HEAD_SIZES),
  settings.each({ check.NOT_NEGATIVE, optional = true }, "rope.scaling.factor rope.scale_linear"),
  settings.each(settings.only(0), "expert_count expert_used_count nextn_predict_layers"),
  ["rope.scaling.type"] = settings.only("linear", "none"),
  ["rope.scaling.attn_factor"] = settings.only(1),
  ["attention.causal"] = settings.only(true),
  pooling_type = settings.only(0),
  settings.harmless "rope.scaling.original_context_length rope.scaling.finetuned", -- for YaRN
  settings.harmless "attention.sliding_window", -- llama.cpp ignores it, unless the family has it
  settings.harmless "attention.layer_norm_epsilon tensor_data_layout", -- and these
}

--- The settings that only the presence of a tensor tells.
local BIASES = {
  attention_bias = "model.layers.0.self_attn.q_proj.bias",
  mlp_bias = "model.layers.0.mlp.up_proj.bias",
}

---@param layout lumat.GgufLayout
---@return table<string, lumat.GgufKey>
local function keys_of(layout)
  return settings.flattened { KEYS, layout.keys }
end

---@param layout lumat.GgufLayout
---@return lumat.Rules
function config.rules(layout)
  local rules, prefix = {}, layout.architecture .. "."
  for key, rule in pairs(settings.flattened(OTHER_KEYS)) do
    rules[prefix .. key] = rule
  end
  for _, key in pairs(keys_of(layout)) do
    rules[prefix .. key[1]] = { KINDS[key[2]], optional = key.optional }
  end
  return rules
end

--- The short number that a float was most likely made from, such as 1e-5.
---@param number number
---@return number
function config.tidied(number)
  local short = tonumber(("%.6g"):format(number)) --[[@as number]]
  return math.abs(short - number) <= 2 ^ -24 * number and short or number
end

--- GGUF has one divisor for all frequencies, and a tensor with one for each.
---@param factor number
---@param factors? number[]
---@param context integer
---@return table? rope_scaling
local function rope_scaling(factor, factors, context)
  if not factors then
    return factor ~= 1 and { rope_type = "linear", factor = factor } or nil
  end
  local products = {}
  for pair, own in ipairs(factors) do
    products[pair] = own * factor
  end
  return {
    rope_type = "longrope",
    short_factor = products,
    long_factor = products,
    factor = 1,
    attention_factor = 1,
    original_max_position_embeddings = context,
  }
end

--- Fills in the settings that follow from others.
---@param values table of config.json
local function complete(values)
  values.head_dim = values.head_dim or math.floor(values.hidden_size / values.num_attention_heads)
  values.num_key_value_heads = values.num_key_value_heads or values.num_attention_heads
end

---@param folder lumat.GgufFolder
---@param metadata table<string, any>
---@param layout lumat.GgufLayout
---@param tensors lumat.GgufTensors
---@return table values of config.json
function config.from_metadata(folder, metadata, layout, tensors)
  local chosen, prefix = folder:choose(metadata, config.rules(layout)), layout.architecture .. "."
  local values = {} ---@type table<string, any>
  values.tie_word_embeddings = not tensors:has("lm_head.weight")
  for name, key in pairs(keys_of(layout)) do
    local value = chosen[prefix .. key[1]]
    values[name] = value and key[2] == "float" and config.tidied(value) or value
  end
  for name, tensor in pairs(BIASES) do
    values[name] = tensors:has(tensor)
  end
  if not values.vocab_size and tensors:has("model.embed_tokens.weight") then
    values.vocab_size = shapes.flattened(tensors:shape("model.embed_tokens.weight"))
  end
  complete(values)
  for key in HEAD_SIZES:gmatch("%S+") do
    folder:choose(chosen, { [prefix .. key] = settings.only(values.head_dim) })
  end
  local factor = chosen[prefix .. "rope.scaling.factor"] or chosen[prefix .. "rope.scale_linear"]
  local is_scaled = factor and factor > 0 and chosen[prefix .. "rope.scaling.type"] == "linear"
  values.rope_scaling =
    rope_scaling(is_scaled and factor or 1, tensors.rope_factors, values.max_position_embeddings)
  if layout.after_reading then
    layout.after_reading(values)
  end
  return values
end

--- By how much each frequency of the folder's rope is slower than its base makes it.
---@param folder lumat.ModelFolder
---@param values table which has the `rope` and its `rope_theta`, if the layout has worked them out
---@return number base
---@return number[] factors
---@return boolean is_uniform
local function rope_factors(folder, values)
  local head_size, rope, base = values.head_dim, values.rope, values.rope_theta
  if not rope then
    rope, base = read_rope(folder, head_size)
  end
  local factors, is_uniform = {}, true
  for pair, frequency in ipairs(rope.frequencies or {}) do
    factors[pair] = base ^ (-2 * (pair - 1) / head_size) / frequency
    is_uniform = is_uniform and math.abs(factors[pair] / factors[1] - 1) < 1e-9
  end
  return base, factors, is_uniform
end

--- Calls set(key, value, type) for each key.
---@param folder lumat.GgufFolder
---@param values table the family's settings
---@param layout lumat.GgufLayout
---@param set lumat.SetMetadata
---@return number[]? rope_factors that need a tensor
function config.to_metadata(folder, values, layout, set)
  local prefix = layout.architecture .. "."
  complete(values)
  if layout.before_writing then
    layout.before_writing(values, folder)
  end
  local base, factors, is_uniform = rope_factors(folder, values)
  for name, key in pairs(keys_of(layout)) do
    set(prefix .. key[1], name == "rope_theta" and base or values[name], key[2])
  end
  for key in HEAD_SIZES:gmatch("%S+") do
    set(prefix .. key, values.head_dim, "uint32")
  end
  if not is_uniform then
    return factors
  elseif factors[1] then
    set(prefix .. "rope.scaling.type", "linear", "string")
    set(prefix .. "rope.scaling.factor", factors[1], "float")
  end
end

return config
