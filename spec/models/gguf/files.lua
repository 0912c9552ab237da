-- GGUF files of tiny Llamas, converted from their folders as llama.cpp's converter describes.
local json = require "lumat.json"
local lumat = require "lumat"
local tiny = require "spec.support.tiny_models"

local files = {}

local NAMES = {
  ["model.embed_tokens"] = "token_embd",
  ["model.norm"] = "output_norm",
  lm_head = "output",
  input_layernorm = "attn_norm",
  post_attention_layernorm = "ffn_norm",
  ["self_attn.o_proj"] = "attn_output",
}

local function gguf_name(name)
  local number, rest = name:match("^model%.layers%.(%d+)%.(.*)")
  local owner, kind = (rest or name):match("(.*)(%.%a+)$")
  local short = NAMES[owner]
    or owner:gsub("^self_attn.(.)_proj", "attn_%1"):gsub("^mlp.(%a+)_proj", "ffn_%1")
  return (number and "blk." .. number .. "." or "") .. short .. kind
end

-- Row 2i + j of a head is its row i of the half j.
local function permuted(tensor, head_size)
  local rows, order = tensor:nrow() == 1 and tensor:trans() or tensor, {}
  for k = 0, rows:nrow() - 1 do
    local within = k % head_size
    order[k + 1] = k - within + within % 2 * head_size / 2 + math.floor(within / 2) + 1
  end
  return rows:take_rows(order):reshape(tensor:shape())
end

local function tokens_of(root)
  local file, tokens, types = json.read(root .. "/tokenizer.json"), {}, {}
  for token, id in pairs(file.model.vocab) do
    tokens[id + 1], types[id + 1] = token, 1
  end
  for _, token in ipairs(file.added_tokens) do
    tokens[token.id + 1], types[token.id + 1] = token.content, 3
  end
  for id = #tokens + 1, tiny.VOCABULARY do
    tokens[id], types[id] = "[PAD" .. id .. "]", 5
  end
  return tokens, types
end

files.CONFIG = { hidden_size = 64, intermediate_size = 96, num_key_value_heads = 2 }

-- Writes the folder's model to `root`.gguf. `edit(metadata, tensors)` may change either.
function files.convert(root, edit)
  local config, tensors = json.read(root .. "/config.json"), {}
  local head_size = config.head_dim or config.hidden_size / config.num_attention_heads
  for name, tensor in pairs((lumat.load(root .. "/model.safetensors", { device = "cpu" }))) do
    tensors[gguf_name(name)] = name:find("[qk]_proj") and permuted(tensor, head_size) or tensor
  end
  local metadata = {
    ["general.architecture"] = "llama",
    ["general.license"] = "mit",
    ["llama.context_length"] = config.max_position_embeddings,
    ["llama.embedding_length"] = config.hidden_size,
    ["llama.feed_forward_length"] = config.intermediate_size,
    ["llama.block_count"] = config.num_hidden_layers,
    ["llama.attention.head_count"] = config.num_attention_heads,
    ["llama.attention.head_count_kv"] = config.num_key_value_heads,
    ["llama.attention.key_length"] = config.head_dim,
    ["llama.attention.layer_norm_rms_epsilon"] = 1e-6,
    ["llama.rope.freq_base"] = config.rope_theta,
    ["tokenizer.ggml.model"] = "gpt2",
    ["tokenizer.ggml.pre"] = "gpt-2",
    ["tokenizer.ggml.merges"] = { "a b" },
    ["tokenizer.ggml.eos_token_id"] = config.eos_token_id,
    ["tokenizer.chat_template"] = tiny.CHATML,
  }
  metadata["tokenizer.ggml.tokens"], metadata["tokenizer.ggml.token_type"] = tokens_of(root)
  if edit then
    edit(metadata, tensors)
  end
  lumat.save(root .. ".gguf", tensors, { metadata = metadata })
  return root .. ".gguf"
end

-- An `edit` that sets keys, and removes those that are ABSENT.
function files.with_keys(keys)
  return function(metadata)
    for key, value in pairs(keys) do
      metadata[key] = value
      if value == files.ABSENT then
        metadata[key] = nil
      end
    end
  end
end
files.ABSENT = {}

-- Writes the folder of a Llama with four heads of queries and two of keys.
function files.folder(root, config, opts)
  opts = opts or {}
  opts.config = {}
  for _, part in ipairs { files.CONFIG, config } do
    for key, value in pairs(part) do
      opts.config[key] = value
    end
  end
  opts.files = opts.files or { ["chat_template.jinja"] = tiny.CHATML }
  return tiny.write(root, "llama", opts)
end

return files
