--- GPT-2.
local blocks = require "lumat.models.blocks"
local nn = require "lumat.nn"

local settings = blocks.settings

local gpt2 = {
  name = "GPT2",
  architectures = { "GPT2LMHeadModel", "GPT2Model" },
  prefix = "transformer",
  unused = { "%.attn%.bias$", "%.attn%.masked_bias$" },
}

gpt2.config = {
  vocab_size = { settings.SIZE, 50257 },
  n_positions = { settings.SIZE, 1024, alias = "max_position_embeddings" },
  n_embd = { settings.SIZE, 768, alias = "hidden_size" },
  n_inner = { settings.SIZE, optional = true },
  n_layer = { settings.LAYER_COUNT, 12, alias = "num_hidden_layers" },
  n_head = { settings.SIZE, 12, alias = "num_attention_heads" },
  activation_function = { blocks.activations.NAME, "gelu_new" },
  layer_norm_epsilon = { settings.NOT_NEGATIVE, 1e-5 },
  settings.each({ settings.FRACTION, 0.1 }, "embd_pdrop resid_pdrop attn_pdrop"),
  scale_attn_weights = { settings.BOOLEAN, true },
  scale_attn_by_inverse_layer_idx = { settings.BOOLEAN, false },
  tie_word_embeddings = { settings.BOOLEAN, true },
  add_cross_attention = settings.only(false),
  settings.not_implemented "pruned_heads",
  settings.harmless "reorder_and_upcast_attn", -- scores are never held in 16 bits
  -- For heads that are not loaded.
  settings.harmless [[
    summary_type summary_use_proj summary_activation summary_proj_to_labels summary_first_dropout
  ]],
}

--- A Linear whose weight is stored as in×out, as GPT-2's files have it.
---@param input_size integer
---@param output_size integer
---@return nn.WeightedLayer
local function projection(input_size, output_size)
  local layer = nn.Linear(input_size, output_size)
  nn.parameter(layer.weight, { transposed = true })
  return layer
end

---@param config table
---@return nn.Layer
local function norm(config)
  return nn.LayerNorm(config.n_embd, { eps = config.layer_norm_epsilon })
end

---@param config table
---@param number integer of the layer
---@return nn.Class
local function attention(config, number)
  local size = config.n_embd
  return blocks.Attention {
    query_key_value = { "c_attn", projection(size, 3 * size) },
    output = { "c_proj", projection(size, size) },
    dropout = { "resid_dropout", nn.Dropout(config.resid_pdrop) },
    heads = config.n_head,
    causal = true,
    attention_dropout = config.attn_pdrop,
    scale = (config.scale_attn_weights and math.sqrt(config.n_head / size) or 1)
      / (config.scale_attn_by_inverse_layer_idx and number or 1),
  }
end

---@param config table
---@return nn.Class
local function feed_forward(config)
  local size, inner = config.n_embd, config.n_inner or (4 * config.n_embd)
  return blocks.FeedForward {
    up = { "c_fc", projection(size, inner) },
    activation = blocks.activations.of[config.activation_function],
    down = { "c_proj", projection(inner, size) },
    dropout = { "dropout", nn.Dropout(config.resid_pdrop) },
  }
end

---@param config table
---@param number integer
---@return nn.Class
local function layer(config, number)
  return blocks.TransformerLayer {
    norm_first = true,
    attention_norm = { "ln_1", norm(config) },
    attention = { "attn", attention(config, number) },
    feed_forward_norm = { "ln_2", norm(config) },
    feed_forward = { "mlp", feed_forward(config) },
  }
end

---@param config table
---@param folder lumat.ModelFolder
---@return nn.Class
function gpt2.build(config, folder)
  folder:quotient(config, "n_embd", "n_head")
  local tokens = nn.Embedding(config.vocab_size, config.n_embd) --[[@as nn.Class]]
  -- A few columns of the last states are huge, and would magnify the head's rounding errors.
  tokens.instead_of_q8 = "half"
  return blocks.LanguageModel(folder, {
    context = config.n_positions,
    token_embeddings = { "transformer.wte", tokens },
    position_embeddings = { "transformer.wpe", nn.Embedding(config.n_positions, config.n_embd) },
    embedding_dropout = { "transformer.drop", nn.Dropout(config.embd_pdrop) },
    layers = { "transformer.h", blocks.layers(config.n_layer, layer, config) },
    final_norm = { "transformer.ln_f", norm(config) },
    head = { "lm_head" },
    is_tied = config.tie_word_embeddings,
  })
end

---@param model nn.Class
---@return table
function gpt2.config_of(model)
  return { n_layer = #model.transformer.h }
end

return gpt2
