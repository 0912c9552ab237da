--- DINOv2: ViT with a trained gain after each sublayer, whose classifier also reads the patches.
local blocks = require "lumat.models.blocks"
local lumat = require "lumat"
local nn = require "lumat.nn"
local pooling = require "lumat.models.blocks.pooling"
local preparation = require "lumat.models.image.preparation"
local vit = require "lumat.models.families.vit"
local weights = require "lumat.nn.weights"

local parts, settings = vit.parts, blocks.settings

local dinov2 = {
  name = "DINOv2",
  architectures = { "Dinov2Model", "Dinov2ForImageClassification" },
  prefix = "dinov2",
  config_of = vit.config_of,
}

dinov2.config = {
  vit.config,
  -- For the first weights, and for the class that gives maps of features.
  settings.harmless [[
    layerscale_value apply_layernorm reshape_hidden_states out_features out_indices
  ]],
  settings.harmless "intermediate_size pooler_output_size", -- only ViT reads them
  settings.harmless "drop_path_rate", -- training drops no whole sublayers
  mlp_ratio = { settings.POSITIVE, 4 },
  layer_norm_eps = { settings.NOT_NEGATIVE, 1e-6 },
  patch_size = { preparation.SIDES, 14 },
  use_swiglu_ffn = { settings.BOOLEAN, false },
  use_mask_token = { settings.BOOLEAN, true },
}

local LayerScale = nn.class("LayerScale")

---@param size integer
function LayerScale:init(size)
  self.lambda1 = weights.filled(size, 1)
end

---@param x lumat.Matrix
---@return lumat.Matrix
function LayerScale:forward(x)
  return lumat.mul_elem(x, self.lambda1)
end

---@param config table
---@return nn.Class
local function feed_forward(config)
  local size, inner = config.hidden_size, math.floor(config.hidden_size * config.mlp_ratio)
  if config.use_swiglu_ffn then
    inner = math.ceil(math.floor(inner * 2 / 3) / 8) * 8
    return blocks.FeedForward {
      gate_up = { "weights_in", nn.Linear(size, 2 * inner) },
      activation = lumat.silu,
      down = { "weights_out", nn.Linear(inner, size) },
    }
  end
  return blocks.FeedForward {
    up = { "fc1", nn.Linear(size, inner) },
    activation = blocks.activations.of[config.hidden_act],
    down = { "fc2", nn.Linear(inner, size) },
  }
end

---@param config table
---@return nn.Class
local function layer(config)
  return blocks.TransformerLayer {
    norm_first = true,
    attention_norm = { "norm1", parts.norm(config) },
    attention = { "attention", parts.attention(config) },
    attention_output = { "layer_scale1", LayerScale(config.hidden_size) },
    feed_forward_norm = { "norm2", parts.norm(config) },
    feed_forward = { "mlp", feed_forward(config) },
    feed_forward_output = { "layer_scale2", LayerScale(config.hidden_size) },
  }
end

--- The class token's state, and beside it the mean of the patches' states.
---@param states lumat.Matrix
---@param lengths integer[] which are all the same
---@return lumat.Matrix
local function class_and_patches(states, lengths)
  local first, length = pooling.cls(states, lengths), lengths[1] or 2
  local sum_of_patches = pooling.mean(states, lengths) * length - first
  return lumat.concat_cols { first, sum_of_patches / (length - 1) }
end

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function dinov2.build(config, folder)
  local model, size = parts.describe(config, folder, dinov2.prefix, layer), config.hidden_size
  -- Only pretraining uses it, but transformers expects it in a file.
  model.patch_embeddings[2].mask_token = config.use_mask_token and weights.matrix(1, size, size)
    or nil
  model.classifier[2] = model.labels and nn.Linear(2 * size, #model.labels)
  model.pooler_mode, model.processor = class_and_patches, "BitImageProcessor"
  return blocks.ImageModel(folder, model)
end

return dinov2
