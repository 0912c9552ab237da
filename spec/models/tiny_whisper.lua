-- The folder of a small Whisper with random weights, and a sound for it.
local json = require "lumat.json"
local lumat = require "lumat"
local tiny = require "spec.support.tiny_models"

local whisper = {}

local CPU = { device = "cpu" }
local SIZE, INNER, BINS, CONTEXT = 32, 64, 8, 12
local TOKENS = "a b c d e f g h <end> <start> <en> <fr> <translate> <transcribe> <no-times> <0.00>"
whisper.SIZE, whisper.IDS = SIZE, { 10, 11, 14, 15, 1, 6 }

local function random_weights(config)
  local weights, shapes = {}, {}
  local function add(name, scale, ...)
    local shape = { ... }
    local nrow, ncol = shape[2] and shape[1] or 1, (shape[2] or shape[1]) * (shape[3] or 1)
    weights["model." .. name], shapes["model." .. name] =
      lumat.randn(nrow, ncol, CPU) * scale, shape
  end
  local function add_layer(name, outputs, ...)
    add(name .. ".weight", select("#", ...) > 0 and 0.3 or 1, outputs, ...)
    if not name:find("k_proj") then
      add(name .. ".bias", 0.1, outputs)
    end
  end
  for _, layer in ipairs { "encoder.layers.0.", "decoder.layers.0.", "decoder.layers.1." } do
    for _, attention in ipairs { "self_attn", layer:find("decoder") and "encoder_attn" or nil } do
      for projection in ("q k v out"):gmatch("%S+") do
        add_layer(("%s%s.%s_proj"):format(layer, attention, projection), SIZE, SIZE)
      end
      add_layer(layer .. attention .. "_layer_norm", SIZE)
    end
    add_layer(layer .. "fc1", INNER, SIZE)
    add_layer(layer .. "fc2", SIZE, INNER)
    add_layer(layer .. "final_layer_norm", SIZE)
  end
  add_layer("encoder.conv1", SIZE, BINS, 3)
  add_layer("encoder.conv2", SIZE, SIZE, 3)
  add_layer("encoder.layer_norm", SIZE)
  add_layer("decoder.layer_norm", SIZE)
  add("encoder.embed_positions.weight", 1, config.max_source_positions, SIZE)
  add("decoder.embed_positions.weight", 3, config.max_target_positions, SIZE)
  add("decoder.embed_tokens.weight", 0.3, config.vocab_size, SIZE)
  return weights, { shapes = shapes }
end

local function tokenizer()
  local vocab, count = {}, 0
  for token in TOKENS:gmatch("%S+") do
    vocab[token], count = count, count + 1
  end
  local text = json.encode {
    pre_tokenizer = { type = "ByteLevel", add_prefix_space = false },
    decoder = { type = "ByteLevel" },
    model = { type = "BPE", vocab = vocab, merges = "NONE" },
  }
  return (text:gsub('"NONE"', "[]"))
end

-- Its window is one second. `changes` go into generation_config.json.
function whisper.write(root, changes, config_changes)
  local config = { model_type = "whisper", vocab_size = 16, num_mel_bins = BINS, d_model = SIZE }
  config.max_source_positions, config.max_target_positions = 50, CONTEXT
  for side, layers in pairs { encoder = 1, decoder = 2 } do
    config[side .. "_layers"], config[side .. "_attention_heads"] = layers, 2 * layers
    config[side .. "_ffn_dim"] = INNER
  end
  config.pad_token_id, config.bos_token_id, config.eos_token_id = 8, 8, 8
  local generation = {
    decoder_start_token_id = 9,
    eos_token_id = 8,
    no_timestamps_token_id = 14,
    max_length = CONTEXT,
    is_multilingual = true,
    lang_to_id = { ["<|en|>"] = 10, ["<|fr|>"] = 11 },
    task_to_id = { translate = 12, transcribe = 13 },
    suppress_tokens = { 2, 9, 10, 11, 12, 13, 14, 15 },
    begin_suppress_tokens = { 0, 8 },
  }
  for key, value in pairs(changes or {}) do
    generation[key] = value or nil
  end
  for key, value in pairs(config_changes or {}) do
    config[key] = value
  end
  tiny.write_file(root, "config.json", json.encode(config))
  tiny.write_file(root, "generation_config.json", (json.encode(generation):gsub('"NULL"', "null")))
  tiny.write_file(root, "tokenizer.json", tokenizer())
  lumat.seed(12) -- with this one, the texts are long and varied
  lumat.save(root .. "/model.safetensors", random_weights(config))
  return root
end

-- For `config_changes`: a timestamp for each step of the window, where it otherwise has only 0.
whisper.TIMED = { vocab_size = 66 }

-- A sweep that swells and fades, with a little noise.
function whisper.sweep(count)
  local time = lumat.arange(1, count, CPU) / 16000
  return lumat.mul_elem((time ^ 2 * 9000):sin(), (time * 5):cos()) / 2
    + lumat.randn(1, count, CPU) / 999
end

function whisper.logits_of(model, samples)
  return model(whisper.IDS, { memory = model:encode(samples) })
end

return whisper
