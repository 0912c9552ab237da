--- lumat.models.blocks: all that a family is built from.
local Stack = require "lumat.models.blocks.stack"

return {
  Encoder = require "lumat.models.encoder",
  LanguageModel = require "lumat.models.language_model",

  Attention = require "lumat.models.blocks.attention",
  CrossAttention = require "lumat.models.blocks.cross_attention",
  FeedForward = require "lumat.models.blocks.feed_forward",
  Stack = Stack,
  TransformerLayer = require "lumat.models.blocks.transformer_layer",

  activations = require "lumat.models.blocks.activations",
  layers = Stack.layers_of,
  rope = require "lumat.models.blocks.rope",
  settings = require "lumat.models.loading.settings",
}
