--- ViT, the vision transformer, whose parts DINOv2 shares.
local blocks = require "lumat.models.blocks"
local nn = require "lumat.nn"
local preparation = require "lumat.models.image.preparation"

local settings = blocks.settings

local parts = {}
local vit = {
  name = "ViT",
  architectures = { "ViTModel", "ViTForImageClassification" },
  prefix = "vit",
  unused = { "^embeddings%.mask_token$" },
  parts = parts,
}

vit.config = {
  hidden_size = { settings.SIZE, 768 },
  intermediate_size = { settings.SIZE, 3072 },
  num_hidden_layers = { settings.LAYER_COUNT, 12 },
  num_attention_heads = { settings.SIZE, 12 },
  head_dim = { settings.SIZE, optional = true },
  hidden_act = { blocks.activations.NAME, "gelu" },
  layer_norm_eps = { settings.NOT_NEGATIVE, 1e-12 },
  settings.each({ settings.FRACTION, 0 }, "hidden_dropout_prob attention_probs_dropout_prob"),
  image_size = { preparation.SIDES, 224 },
  patch_size = { preparation.SIDES, 16 },
  num_channels = settings.only(3),
  qkv_bias = { settings.BOOLEAN, true },
  pooler_output_size = { settings.SIZE, optional = true },
  is_causal = settings.only(false),
  settings.not_implemented "pruned_heads",
  settings.harmless "pooler_act encoder_stride is_encoder_decoder", -- for outputs that it lacks
}

---@param config table
---@return nn.Layer
function parts.norm(config)
  return nn.LayerNorm(config.hidden_size, { eps = config.layer_norm_eps })
end

---@param config table
---@param dropout? lumat.Part of the output
---@return nn.Class
function parts.attention(config, dropout)
  local size, opts = config.hidden_size, { bias = config.qkv_bias }
  local inner = config.num_attention_heads * config.head_dim
  return blocks.Attention {
    query = { "attention.query", nn.Linear(size, inner, opts) },
    key = { "attention.key", nn.Linear(size, inner, opts) },
    value = { "attention.value", nn.Linear(size, inner, opts) },
    output = { "output.dense", nn.Linear(inner, size) },
    dropout = dropout,
    heads = config.num_attention_heads,
    attention_dropout = config.attention_probs_dropout_prob,
  }
end

---@param config table
---@return nn.Class
local function layer(config)
  local size, inner, p = config.hidden_size, config.intermediate_size, config.hidden_dropout_prob
  return blocks.TransformerLayer {
    norm_first = true,
    attention_norm = { "layernorm_before", parts.norm(config) },
    attention = { "attention", parts.attention(config, { "output.dropout", nn.Dropout(p) }) },
    feed_forward_norm = { "layernorm_after", parts.norm(config) },
    up = { "intermediate.dense", nn.Linear(size, inner) },
    activation = blocks.activations.of[config.hidden_act],
    down = { "output.dense", nn.Linear(inner, size) },
    dropout = { "output.dropout", nn.Dropout(p) },
  }
end

--- The description of the model, with a classifier of the class token's state if it has labels.
---@param config table
---@param folder lumat.ModelFolder
---@param prefix string
---@param new_layer fun(config: table): nn.Class
---@return table description
---@return string body what the names of the body's tensors start with
function parts.describe(config, folder, prefix, new_layer)
  config.head_dim = config.head_dim or folder:quotient(config, "hidden_size", "num_attention_heads")
  local labels = config.architecture:find("Classification$") and folder:labels()
  local size, body = config.hidden_size, labels and prefix .. "." or ""
  local image, patch =
    assert(preparation.sides_of(config.image_size)), assert(preparation.sides_of(config.patch_size))
  local embeddings = blocks.PatchEmbeddings {
    projection = { "patch_embeddings.projection", nn.Conv2d(3, size, patch, { stride = patch }) },
    dropout = { "dropout", nn.Dropout(config.hidden_dropout_prob) },
    size = size,
    grid = { math.floor(image[1] / patch[1]), math.floor(image[2] / patch[2]) },
  }
  local layers = blocks.layers(config.num_hidden_layers, new_layer, config)
  local description = {
    patch_embeddings = { body .. "embeddings", embeddings },
    layers = { body .. "encoder.layer", layers },
    final_norm = { body .. "layernorm", parts.norm(config) },
    classifier = { "classifier", labels and nn.Linear(size, #labels) },
    labels = labels,
  }
  return description, body
end

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function vit.build(config, folder)
  local model, body = parts.describe(config, folder, vit.prefix, layer)
  local pooler = nn.Linear(config.hidden_size, config.pooler_output_size or config.hidden_size)
  model.unused_pooler = folder:has_tensor("pooler%.dense") and { body .. "pooler.dense", pooler }
    or nil
  model.processor = "ViTImageProcessor"
  return blocks.ImageModel(folder, model)
end

---@param model nn.Class
---@return table
function vit.config_of(model)
  return {
    architectures = { model:family().architectures[model:find("classifier") and 2 or 1] },
    num_hidden_layers = #model:part("layers"),
  }
end

return vit
