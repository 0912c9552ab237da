-- Folders of tiny models with random weights, laid out as transformers saves them. Their tokenizer
-- has a token for each byte, whose id is the byte + 1, and a few more.
local Folder = require "lumat.models.loading.folder"
local busted = require "busted"
local families = require "lumat.models.families"
local flattened = require("lumat.nn.shapes").flattened
local json = require "lumat.json"
local lfs = require "lfs"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local settings = require "lumat.models.loading.settings"
local suite = require "spec.support.suite"
local weights = require "lumat.nn.weights"

local tiny = {}

tiny.TURN_START, tiny.TURN_END, tiny.END, tiny.VOCABULARY = 258, 259, 260, 264
tiny.CHATML = "{% for message in messages %}{{'<|im_start|>' + message['role'] + '\n' + "
  .. "message['content'] + '<|im_end|>' + '\n'}}{% endfor %}"
  .. "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"

local function tokenizer_file()
  local vocab, next_code, added = { ab = 256 }, 256, {}
  for byte = 0, 255 do
    local code = byte
    if byte <= 32 or byte >= 127 and byte <= 160 or byte == 173 then
      code, next_code = next_code, next_code + 1
    end
    vocab[code < 128 and string.char(code) or string.char(192 + code / 64, 128 + code % 64)] = byte
  end
  for k, content in ipairs { "<|im_start|>", "<|im_end|>", "<|end|>" } do
    added[k] = { id = 256 + k, content = content, special = true }
    for flag in ("single_word lstrip rstrip normalized"):gmatch("%S+") do
      added[k][flag] = false
    end
  end
  local bytes = { type = "ByteLevel", add_prefix_space = false, trim_offsets = false }
  local model = { type = "BPE", vocab = vocab, merges = { "a b" } }
  return { added_tokens = added, pre_tokenizer = bytes, decoder = bytes, model = model }
end

-- For each family: its usual settings, and a function that lists the layers for some settings.
local FAMILIES = {
  bert = { hidden_size = 8, intermediate_size = 12, num_attention_heads = 2 },
  gpt2 = { n_embd = 8, n_head = 2, n_layer = 2, n_positions = 300 },
  llama = { hidden_size = 16, intermediate_size = 12, num_attention_heads = 4 },
}
for _, config in ipairs { FAMILIES.bert, FAMILIES.llama } do
  config.num_hidden_layers, config.max_position_embeddings = 2, 300
end
local LAYERS = {}

function LAYERS.bert(config, add)
  local is_classifier = ((config.architectures or {})[1] or ""):find("Classification$")
  local body, size = is_classifier and "bert." or "", config.hidden_size
  add(body .. "embeddings.word_embeddings", { config.vocab_size, size })
  add(body .. "embeddings.position_embeddings", { config.max_position_embeddings, size })
  add(body .. "embeddings.token_type_embeddings", { 2, size })
  add(body .. "embeddings.LayerNorm", { size }, size)
  for k = 0, config.num_hidden_layers - 1 do
    local layer = ("%sencoder.layer.%d."):format(body, k)
    for name in ("self.query self.key self.value output.dense"):gmatch("%S+") do
      add(layer .. "attention." .. name, { size, size }, size)
    end
    add(layer .. "attention.output.LayerNorm", { size }, size)
    add(layer .. "intermediate.dense", { config.intermediate_size, size }, config.intermediate_size)
    add(layer .. "output.dense", { size, config.intermediate_size }, size)
    add(layer .. "output.LayerNorm", { size }, size)
  end
  add(body .. "pooler.dense", { size, size }, size)
  if is_classifier then
    add("classifier", { 3, size }, 3)
  end
end

function LAYERS.gpt2(config, add)
  local size, inner = config.n_embd, config.n_inner or 4 * config.n_embd
  add("transformer.wte", { config.vocab_size, size })
  add("transformer.wpe", { config.n_positions, size })
  add("transformer.ln_f", { size }, size)
  for k = 0, config.n_layer - 1 do
    local block = ("transformer.h.%d."):format(k)
    add(block .. "ln_1", { size }, size)
    add(block .. "attn.c_attn", { size, 3 * size }, 3 * size)
    add(block .. "attn.c_proj", { size, size }, size)
    add(block .. "ln_2", { size }, size)
    add(block .. "mlp.c_fc", { size, inner }, inner)
    add(block .. "mlp.c_proj", { inner, size }, size)
  end
  if config.tie_word_embeddings == false then
    add("lm_head", { config.vocab_size, size })
  end
end

function LAYERS.llama(config, add)
  local size, inner, heads =
    config.hidden_size, config.intermediate_size, config.num_attention_heads
  local head = config.head_dim or size / heads
  local queries, keys = heads * head, (config.num_key_value_heads or heads) * head
  add("model.embed_tokens", { config.vocab_size, size })
  add("model.norm", { size })
  for k = 0, config.num_hidden_layers - 1 do
    local layer = ("model.layers.%d."):format(k)
    for name, shape in pairs {
      ["self_attn.q_proj"] = { queries, size },
      ["self_attn.k_proj"] = { keys, size },
      ["self_attn.v_proj"] = { keys, size },
      ["self_attn.o_proj"] = { size, queries },
      ["mlp.gate_proj"] = { inner, size },
      ["mlp.up_proj"] = { inner, size },
      ["mlp.down_proj"] = { size, inner },
    } do
      add(
        layer .. name,
        shape,
        config[name:find("^mlp") and "mlp_bias" or "attention_bias"] and shape[1]
      )
    end
    add(layer .. "input_layernorm", { size })
    add(layer .. "post_attention_layernorm", { size })
  end
  if not config.tie_word_embeddings then
    add("lm_head", { config.vocab_size, size })
  end
end

local function joined(...)
  local all = {}
  for _, part in ipairs { ... } do
    for key, value in pairs(part) do
      all[key] = value
    end
  end
  return all
end

-- Writes a text, or a table as JSON.
function tiny.write_file(root, name, content)
  lfs.mkdir(root)
  lfs.mkdir(root .. "/" .. (name:match("^(.*)/") or ""))
  suite.write_file(
    root .. "/" .. name,
    type(content) == "table" and json.encode(content) or content
  )
end

-- Writes all of a folder but its weights. Options: `config` has settings beyond the family's usual
-- ones, and `files` further files by name.
function tiny.write_settings(root, family, opts)
  local config = joined({
    model_type = family,
    vocab_size = tiny.VOCABULARY,
    eos_token_id = tiny.END - 1,
    bos_token_id = tiny.END - 1,
  }, FAMILIES[family] or {}, opts.config or {})
  local files = { ["config.json"] = config, ["tokenizer.json"] = tokenizer_file() }
  for name, content in pairs(joined(files, opts.files or {})) do
    tiny.write_file(root, name, content)
  end
  return root, config
end

-- Those of the tensors that lumat expects, for a family whose layers are not listed above.
local function expected_shapes(root, model_type)
  local family, folder, shapes = families.get(model_type), Folder.new("spec", root), {}
  local config = folder:settings("config.json", family.config)
  config.architecture = folder:architecture(unpack(family.architectures))
  function folder.has_tensor() end
  for _, entry in ipairs(members.entries(weights.as_placeholders(family.build, config, folder))) do
    shapes[entry.name] = entry.role.shape
  end
  return shapes
end

-- As write_settings, and `edit(tensors, shapes)` may change the tensors before they are saved.
function tiny.write(root, family, opts)
  opts = opts or {}
  local _, config = tiny.write_settings(root, family, opts)
  local shapes, tensors, names = {}, {}, {}
  if LAYERS[family] then
    LAYERS[family](config, function(name, shape, bias_size)
      shapes[name .. ".weight"], shapes[name .. ".bias"] = shape, bias_size and { bias_size } or nil
    end)
  else
    shapes = expected_shapes(root, family)
  end
  for name in pairs(shapes) do
    names[#names + 1] = name
  end
  table.sort(names)
  lumat.seed(18)
  for _, name in ipairs(names) do
    local nrow, ncol = flattened(shapes[name])
    local is_gain = nrow == 1 and name:find("weight$")
    tensors[name] = lumat.randn(nrow, ncol, { dtype = "float", device = "cpu" }) * 0.3
      + (is_gain and 1 or 0)
  end
  if opts.edit then
    opts.edit(tensors, shapes)
  end
  lumat.save(
    root .. "/model.safetensors",
    tensors,
    { shapes = shapes, metadata = { format = "pt" } }
  )
  return root
end

-- An `edit` that converts all tensors.
function tiny.stored_as(dtype)
  return function(tensors)
    for name, tensor in pairs(tensors) do
      tensors[name] = tensor:to { dtype = dtype }
    end
  end
end

-- The content of a modules.json, with these modules after the Transformer.
function tiny.modules(...)
  local list = {}
  for k, name in ipairs { "Transformer", ... } do
    local path = k == 1 and "" or ("%d_%s"):format(k - 1, name)
    list[k] = {
      idx = k - 1,
      name = tostring(k - 1),
      type = "sentence_transformers.models." .. name,
      path = path,
    }
  end
  return list
end

-- Those of the keys for which no rule is consulted during load().
function tiny.keys_without_rule(keys, load)
  local choose, has_rule, without_rule = settings.choose, {}, {}
  function settings.choose(values, rules)
    for key, rule in pairs(settings.flattened(rules)) do
      has_rule[key], has_rule[rule.alias or key] = true, true
    end
    return choose(values, rules)
  end
  local is_loaded, problem = pcall(load)
  settings.choose = choose
  assert(is_loaded, problem)
  for _, key in ipairs(keys) do
    without_rule[#without_rule + 1] = not has_rule[key] and key or nil
  end
  return without_rule
end

-- Returns a function that gives the path of a folder to come. All are removed after the `describe`.
function tiny.scratch()
  local home, count = nil, 0
  busted.setup(function()
    home = os.tmpname()
    assert(os.remove(home) and lfs.mkdir(home))
  end)
  busted.teardown(function()
    os.execute(("rm -r '%s'"):format(home))
  end)
  return function(name)
    count = count + 1
    return home .. "/" .. (name or count)
  end
end

return tiny
