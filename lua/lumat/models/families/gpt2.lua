--- GPT-2.
local LanguageModel = require "lumat.models.language_model"
local Model = require "lumat.models.model"
local activations = require "lumat.models.blocks.activations"
local check = require "lumat.check"
local nn = require "lumat.nn"
local settings = require "lumat.models.loading.settings"

local CONFIG = {
  vocab_size = { check.SIZE, 50257 },
  n_positions = { check.SIZE, 1024, alias = "max_position_embeddings" },
  n_embd = { check.SIZE, 768, alias = "hidden_size" },
  n_inner = { check.SIZE, optional = true },
  n_layer = { settings.LAYER_COUNT, 12, alias = "num_hidden_layers" },
  n_head = { check.SIZE, 12, alias = "num_attention_heads" },
  activation_function = { activations.NAME, "gelu_new" },
  layer_norm_epsilon = { check.NOT_NEGATIVE, 1e-5 },
  embd_pdrop = { check.FRACTION, 0.1 },
  resid_pdrop = { check.FRACTION, 0.1 },
  scale_attn_weights = { check.BOOLEAN, true },
  scale_attn_by_inverse_layer_idx = { check.BOOLEAN, false },
  tie_word_embeddings = { check.BOOLEAN, true },
  add_cross_attention = settings.only(false),
  settings.not_implemented "pruned_heads",
  settings.harmless "attn_pdrop", -- training drops no attention weights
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

local Block = nn.class("GPT2Block")

---@param config table
---@param number integer from 1
function Block:init(config, number)
  local size, inner = config.n_embd, config.n_inner or (4 * config.n_embd)
  self.ln_1 = nn.LayerNorm(size, { eps = config.layer_norm_epsilon })
  self.attn = { c_attn = projection(size, 3 * size), c_proj = projection(size, size) }
  self.ln_2 = nn.LayerNorm(size, { eps = config.layer_norm_epsilon })
  self.mlp = { c_fc = projection(size, inner), c_proj = projection(inner, size) }
  self.activation = activations.of[config.activation_function]
  self.dropout = nn.Dropout(config.resid_pdrop)
  self.heads = config.n_head
  self.scale = (config.scale_attn_weights and math.sqrt(self.heads / size) or 1)
    / (config.scale_attn_by_inverse_layer_idx and number or 1)
end

---@param x lumat.Matrix
---@param batch lumat.Batch
---@param wanted_rows? integer[]
---@return lumat.Matrix
function Block:forward(x, batch, wanted_rows)
  local size, qkv = x:ncol(), self.attn.c_attn(self.ln_1(x))
  local q, k, v = qkv:cols(1, size), qkv:cols(size + 1, 2 * size), qkv:cols(2 * size + 1)
  local opts = { heads = self.heads, scale = self.scale }
  x = x + self.dropout(self.attn.c_proj(LanguageModel.attend(self, batch, q, k, v, opts)))
  x = wanted_rows and x:take_rows(wanted_rows) or x
  return x + self.dropout(self.mlp.c_proj(self.activation(self.mlp.c_fc(self.ln_2(x)))))
end

local GPT2 = nn.class("GPT2", LanguageModel)
GPT2.base_name = "transformer"
GPT2.unused = { "^lm_head%.weight$", "%.attn%.bias$", "%.attn%.masked_bias$" }

---@param folder lumat.ModelFolder
function GPT2:init(folder)
  folder:architecture("GPT2LMHeadModel", "GPT2Model")
  local config = folder:settings("config.json", CONFIG)
  folder:quotient(config, "n_embd", "n_head")

  LanguageModel.init(self, folder, config.n_positions)
  self.transformer = {
    wte = nn.Embedding(config.vocab_size, config.n_embd),
    wpe = nn.Embedding(config.n_positions, config.n_embd),
    drop = nn.Dropout(config.embd_pdrop),
    h = {},
    ln_f = nn.LayerNorm(config.n_embd, { eps = config.layer_norm_epsilon }),
  }
  for k = 1, config.n_layer do
    self.transformer.h[k] = Block(config, k)
  end
  -- A few columns of the last states are huge, and would magnify the head's rounding errors.
  self:token_embeddings().instead_of_q8 = "half"
  if not config.tie_word_embeddings then
    self:add_head()
  end
end

---@return nn.Class
function GPT2:token_embeddings()
  return self.transformer.wte
end

---@param set lumat.SetSetting
function GPT2:update_settings(set)
  Model.update_settings(self, set)
  LanguageModel.update_settings(self, set)
  set("config.json", "n_layer", #self.transformer.h)
end

---@param batch lumat.Batch
---@return lumat.Matrix
function GPT2:states(batch)
  local body = self.transformer
  local x = body.drop(body.wte(batch.ids) + body.wpe(batch:positions()))
  return body.ln_f(LanguageModel.run_blocks(body.h, x, batch))
end

return GPT2
