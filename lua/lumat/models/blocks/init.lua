--- lumat.models.blocks: all that a family is built from.
local Block = require "lumat.models.blocks.block"
local Stack = require "lumat.models.blocks.stack"

return {
  Encoder = require "lumat.models.encoder",
  ImageModel = require "lumat.models.image.model",
  LanguageModel = require "lumat.models.language_model",
  Seq2SeqModel = require "lumat.models.seq2seq_model",

  Attention = require "lumat.models.blocks.attention",
  CrossAttention = require "lumat.models.blocks.cross_attention",
  FeedForward = require "lumat.models.blocks.feed_forward",
  PatchEmbeddings = require "lumat.models.image.patch_embeddings",
  PositionBias = require "lumat.models.blocks.position_bias",
  Stack = Stack,
  TransformerLayer = require "lumat.models.blocks.transformer_layer",

  activations = require "lumat.models.blocks.activations",
  encoder_tasks = require "lumat.models.blocks.encoder_tasks",
  joined = Block.joined,
  layer_types = require "lumat.models.blocks.layer_types",
  layers = Stack.layers_of,
  rope = require "lumat.models.blocks.rope",
  settings = require "lumat.models.loading.settings",
}
