--- lumat.nn: layers, losses, optimizers and the helpers of a training loop.
local Layer = require "lumat.nn.layer"
local activations = require "lumat.nn.layers.activations"
local adam = require "lumat.nn.optimizers.adam"
local ctc = require "lumat.nn.losses.ctc"
local losses = require "lumat.nn.losses.elementwise"
local members = require "lumat.nn.members"

local nn = {
  class = Layer.class,
  parameter = members.parameter,
  buffer = members.buffer,

  AvgPool2d = require "lumat.nn.layers.convolution.avg_pool2d",
  BatchNorm = require "lumat.nn.layers.batch_norm",
  BatchNorm2d = require "lumat.nn.layers.convolution.batch_norm2d",
  Conv1d = require "lumat.nn.layers.convolution.conv1d",
  Conv2d = require "lumat.nn.layers.convolution.conv2d",
  Dropout = require "lumat.nn.layers.dropout",
  Embedding = require "lumat.nn.layers.embedding",
  Flatten = require "lumat.nn.layers.convolution.flatten",
  GELU = require "lumat.nn.layers.gelu",
  GRU = require "lumat.nn.layers.sequence.gru",
  GRUCell = require "lumat.nn.layers.sequence.gru_cell",
  GlobalAvgPool = require "lumat.nn.layers.convolution.global_avg_pool",
  KVCache = require("lumat.nn.kv_cache").new,
  LSTM = require "lumat.nn.layers.sequence.lstm",
  LSTMCell = require "lumat.nn.layers.sequence.lstm_cell",
  LayerNorm = require "lumat.nn.layers.layer_norm",
  Linear = require "lumat.nn.layers.linear",
  LogSoftmax = activations.LogSoftmax,
  MaxPool2d = require "lumat.nn.layers.convolution.max_pool2d",
  MultiheadAttention = require "lumat.nn.layers.attention.multihead_attention",
  Normalize = require "lumat.nn.layers.normalize",
  RMSNorm = require "lumat.nn.layers.rms_norm",
  ReLU = activations.ReLU,
  Sequential = require "lumat.nn.layers.sequential",
  SiLU = activations.SiLU,
  Sigmoid = activations.Sigmoid,
  Softmax = activations.Softmax,
  Tanh = activations.Tanh,
  TransformerEncoderLayer = require "lumat.nn.layers.attention.transformer_encoder_layer",

  bce_with_logits = losses.bce_with_logits,
  cross_entropy = require "lumat.nn.losses.cross_entropy",
  ctc_decode = ctc.decode,
  ctc_loss = ctc.loss,
  mse = losses.mse,

  SGD = require "lumat.nn.optimizers.sgd",
  Adam = adam.Adam,
  AdamW = adam.AdamW,
  schedule = require "lumat.nn.optimizers.schedule",

  accumulate_grads = require "lumat.nn.training.accumulate_grads",
  accuracy = require "lumat.nn.training.accuracy",
  batches = require "lumat.nn.training.batches",
  clip_grad_norm = require "lumat.nn.training.clip_grad_norm",
  gradcheck = require "lumat.nn.training.gradcheck",
  lora = require("lumat.nn.lora").add,
}

return nn --[[@as nn]]
