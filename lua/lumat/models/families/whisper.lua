--- Whisper: an encoder of 30 seconds of sound, and a decoder that writes down what was said.
local Batch = require "lumat.models.batch"
local KVCache = require "lumat.nn.kv_cache"
local Model = require "lumat.models.model"
local activations = require "lumat.models.blocks.activations"
local audio = require "lumat.audio"
local check = require "lumat.check"
local lumat = require "lumat"
local nn = require "lumat.nn"
local placement = require "lumat.placement"
local sound = require "lumat.audio.sound"
local transcription = require "lumat.models.speech.transcription"
local whisper_settings = require "lumat.models.speech.settings"

local INPUTS = { memory = { check.TABLE }, cache = { KVCache.KIND } }

local SAMPLES_PER_POSITION = 320

local Attention = nn.class("WhisperAttention")

---@param size integer
---@param heads integer
function Attention:init(size, heads)
  self.heads = heads
  self.q_proj, self.k_proj = nn.Linear(size, size), nn.Linear(size, size, { bias = false })
  self.v_proj, self.out_proj = nn.Linear(size, size), nn.Linear(size, size)
end

---@param x lumat.Matrix
---@param keys lumat.Matrix
---@param values lumat.Matrix
---@param causal boolean
---@return lumat.Matrix
function Attention:forward(x, keys, values, causal)
  local opts = { heads = self.heads, causal = causal }
  return self.out_proj(lumat.attention(self.q_proj(x), keys, values, opts))
end

local Block = nn.class("WhisperLayer")

---@param config table
---@param side "encoder"|"decoder"
function Block:init(config, side)
  local size, inner = config.d_model, config[side .. "_ffn_dim"]
  local heads = config[side .. "_attention_heads"]
  self.self_attn_layer_norm, self.self_attn = nn.LayerNorm(size), Attention(size, heads)
  if side == "decoder" then
    self.encoder_attn_layer_norm, self.encoder_attn = nn.LayerNorm(size), Attention(size, heads)
  end
  self.final_layer_norm = nn.LayerNorm(size)
  self.fc1, self.fc2 = nn.Linear(size, inner), nn.Linear(inner, size)
  self.activation = activations.of[config.activation_function]
  self.dropout = nn.Dropout(config.dropout)
  self.activation_dropout = nn.Dropout(config.activation_dropout)
end

---@param x lumat.Matrix
---@param memory? { keys: lumat.Matrix, values: lumat.Matrix } in the decoder, those of the sound
---@param cache? nn.KVCache
---@return lumat.Matrix
function Block:forward(x, memory, cache)
  local normed = self.self_attn_layer_norm(x)
  local keys, values = self.self_attn.k_proj(normed), self.self_attn.v_proj(normed)
  if cache then
    keys, values = cache:append(self, keys, values)
  end
  x = x + self.dropout(self.self_attn(normed, keys, values, memory ~= nil))
  if memory then
    normed = self.encoder_attn_layer_norm(x)
    x = x + self.dropout(self.encoder_attn(normed, memory.keys, memory.values, false))
  end
  local inner = self.activation(self.fc1(self.final_layer_norm(x)))
  return x + self.dropout(self.fc2(self.activation_dropout(inner)))
end

local Whisper = nn.class("Whisper", Model)
Whisper.base_name = "model"
Whisper.head_name = "proj_out"
Whisper.unused = { "^proj_out%.weight$" }
Whisper.cache = KVCache.new

---@param folder lumat.ModelFolder
function Whisper:init(folder)
  folder:architecture("WhisperForConditionalGeneration", "WhisperModel")
  local config = whisper_settings.network(folder)
  local size = config.d_model
  local function stack(side, positions)
    folder:quotient(config, "d_model", side .. "_attention_heads")
    local layers = {}
    for k = 1, config[side .. "_layers"] do
      layers[k] = Block(config, side)
    end
    local embed_positions = nn.Embedding(positions, size) --[[@as nn.Class]]
    embed_positions.can_be_compact = false -- it is small, and is added rather than multiplied
    return { embed_positions = embed_positions, layers = layers, layer_norm = nn.LayerNorm(size) }
  end
  local encoder = stack("encoder", config.max_source_positions)
  nn.buffer(encoder.embed_positions.weight) -- sines and cosines, which are not trained
  encoder.conv1 = nn.Conv1d(config.num_mel_bins, size, 3, { padding = 1 })
  encoder.conv2 = nn.Conv1d(size, size, 3, { padding = 1, stride = 2 })
  local decoder = stack("decoder", config.max_target_positions)
  decoder.embed_tokens = nn.Embedding(config.vocab_size, size)
  self.dropout = nn.Dropout(config.dropout)
  self.model = { encoder = encoder, decoder = decoder }
  self.bins, self.context = config.num_mel_bins, config.max_target_positions
  self.window = config.max_source_positions * SAMPLES_PER_POSITION
  self.tokens = whisper_settings.tokens(folder, config.vocab_size)
  self.decoding = whisper_settings.decoding(folder, self.tokens)
  if not config.tie_word_embeddings then
    self:add_head()
  end
end

---@return nn.Class
function Whisper:token_embeddings()
  return self.model.decoder.embed_tokens
end

--- Gives the model a head of its own, in place of the embeddings.
function Whisper:add_head()
  local embeddings = self:token_embeddings()
  self.proj_out = nn.Linear(embeddings.size, embeddings.count, { bias = false })
end

---@param set lumat.SetSetting
function Whisper:update_settings(set)
  Model.update_settings(self, set)
  set("config.json", "vocab_size", self:token_embeddings().weight:nrow())
  set("config.json", "tie_word_embeddings", not self.proj_out)
  set("config.json", "encoder_layers", #self.model.encoder.layers)
  set("config.json", "num_hidden_layers", #self.model.encoder.layers) -- its other name
  set("config.json", "decoder_layers", #self.model.decoder.layers)
end

--- What the decoder attends to: each of its layers' keys and values for a window of sound.
---@param samples lumat.Matrix one row at 16 kHz, which is padded to `model.window` samples
---@return table memory
function Whisper:encode(samples, ...)
  check.no_more("Whisper:encode", sound.check_16_khz("Whisper:encode", samples, ...))
  sound.check_scale("Whisper:encode", samples)
  if samples:ncol() > self.window then
    local format = "there are %d samples, but the model takes %d at a time"
    check.fail("Whisper:encode", format, samples:ncol(), self.window)
  end
  local encoder = self.model.encoder
  local positions = encoder.embed_positions.weight
  local x = lumat.scope(function()
    local padding = lumat.zeros(1, self.window - samples:ncol(), placement(positions))
    local padded = lumat.concat_cols { samples:to(placement(positions)), padding }
    local features = audio.log_mel(padded, { bins = self.bins })
    return self.dropout(encoder.conv2(encoder.conv1(features):gelu()):gelu() + positions)
  end)
  for _, layer in ipairs(encoder.layers) do
    x = lumat.scope(layer, x)
  end
  local states, memory = encoder.layer_norm(x), {}
  for k, layer in ipairs(self.model.decoder.layers) do
    local attention = layer.encoder_attn
    memory[k] = { keys = attention.k_proj(states), values = attention.v_proj(states) }
  end
  return memory
end

--- The logits for the token after each id.
---@param ids lumat.Indices
---@param ... { memory: table, cache: nn.KVCache? } the options
---@return lumat.Matrix
function Whisper:forward(ids, ...)
  local batch, decoder = Batch.new("Whisper", self.context, INPUTS, ids, ...), self.model.decoder
  if not (batch.memory and #batch.memory == #decoder.layers) then
    check.fail("Whisper", "the option memory must be what model:encode(samples) returns")
  end
  return lumat.scope(function()
    local x = self.dropout(decoder.embed_tokens(ids) + decoder.embed_positions(batch:positions()))
    for k, layer in ipairs(decoder.layers) do
      x = layer(x, batch.memory[k], batch.cache)
    end
    x = decoder.layer_norm(x)
    return self.proj_out and self.proj_out(x) or lumat.linear(x, decoder.embed_tokens.weight)
  end)
end

Whisper:define_for_text("detect_language", transcription.detect_language)
Whisper:define_for_text("stream", transcription.stream)
Whisper:define_for_text("transcribe", transcription.transcribe)

return Whisper
