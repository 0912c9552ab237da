--- Builds a model with placeholders for its weights, and checks that all of its folder fits it.
local check = require "lumat.check"
local families = require "lumat.models.families"
local language_head = require "lumat.models.blocks.language_head"
local load_weights = require "lumat.models.loading.load_weights"
local members = require "lumat.nn.members"
local new_head = require "lumat.models.loading.new_head"
local settings = require "lumat.models.loading.settings"
local tokenizer = require "lumat.tokenizer"
local validate = require "lumat.nn.checkpoint.validate"
local weights = require "lumat.nn.weights"

-- People add a token for padding and the like, and leave the model as it is.
local MOST_SURPLUS_TOKENS = 100

--- What transformers reads in the config.json of every family.
local CONFIG = {
  settings.not_implemented "quantization_config per_layer_config",
  settings.not_implemented "configuration_files transformers_weights", -- they name other files
  -- How PyTorch computes, and what it returns. The folder's own code runs only on request.
  settings.harmless [[
    dtype torch_dtype use_cache attn_implementation chunk_size_feed_forward gradient_checkpointing
    fusion_config output_attentions output_hidden_states return_dict auto_map transformers_version
  ]],
  settings.harmless "initializer_range problem_type", -- for first weights, and for losses
  settings.harmless "pad_token_id", -- but for the families that leave its embedding untrained
  settings.harmless "id2label label2id num_labels", -- but for classifiers, which read them
  -- Of a model that was saved with a shorter context than transformers has a key for.
  lumat_context = { check.SIZE, math.huge },
}

--- What the spellings of one tensor's name have in common: a file may lack the prefix of the
--- model's body, and old ones call LayerNorm's parameters gamma and beta.
---@param model nn.Class
---@param name string
---@return string
local function canonical_name(model, name)
  local prefix = model:family().prefix
  local bare = prefix and name:gsub("^" .. prefix .. "%.", "") or name
  return (bare:gsub("%.(%a+)$", { gamma = ".weight", beta = ".bias" }))
end

---@param model nn.Class
---@return string?
local function head_weight_name(model)
  return model.paths.head and model.paths.head .. ".weight"
end

---@param model nn.Class
---@param folder lumat.ModelFolder
---@param name string
---@return boolean
local function is_unused(model, folder, name)
  for _, pattern in ipairs(model:family().unused or {}) do
    if canonical_name(model, name):find(pattern) then
      return true
    end
  end
  return canonical_name(model, name) == head_weight_name(model) or new_head.replaces(folder, name)
end

--- A file may hold the token embeddings under further names, or only under those.
---@param model nn.Class
---@param folder lumat.ModelFolder
---@param stored_names table<string, string> by their canonical names
local function resolve_embedding_copies(model, folder, stored_names)
  for _, copy in ipairs(model:family().embedding_copies or {}) do
    local name = canonical_name(model, model.paths.token_embeddings .. ".weight")
    local own, other = stored_names[name], stored_names[copy]
    if own and other and not load_weights.are_equal(folder, own, other) then
      local format = "%s: %q differs from %q, which is not implemented"
      check.fail(folder.call, format, folder.root, other, own)
    end
    stored_names[name] = own or other
  end
end

--- A file may hold a head that config.json ties to the embeddings. As in transformers, it stands in
--- for them if they are absent, and is a head of its own if they differ.
---@param model nn.Class
---@param folder lumat.ModelFolder
---@param stored_names table<string, string> by their canonical names
local function resolve_tied_head(model, folder, stored_names)
  local head = stored_names[head_weight_name(model)]
  if not head or model:find("head") then
    return
  end
  local name = canonical_name(model, model.paths.token_embeddings .. ".weight")
  if not stored_names[name] then
    stored_names[name] = head
  elseif not load_weights.are_equal(folder, head, stored_names[name]) then
    weights.as_placeholders(language_head.untie, model)
  end
end

--- The model's parameters and buffers under the file's names. Fails unless the two fit.
---@param model nn.Class
---@param folder lumat.ModelFolder
---@return nn.Entry[]
local function match_entries(model, folder)
  local stored_names, wanted, surplus = {}, {}, {}
  for _, name in ipairs(folder:tensors():names()) do
    stored_names[canonical_name(model, name)] = name
  end
  resolve_embedding_copies(model, folder, stored_names)
  resolve_tied_head(model, folder, stored_names)
  local entries = {}
  for _, entry in ipairs(members.entries(model)) do
    local stored_name = stored_names[canonical_name(model, entry.name)]
    if not new_head.draws(folder, model, entry.name, stored_name ~= nil) then
      entry.name = stored_name or entry.name
      entries[#entries + 1], wanted[entry.name] = entry, entry.role.shape
    end
  end
  local mismatches = validate.compare(folder:tensors(), wanted)
  for _, name in ipairs(mismatches.surplus) do
    surplus[#surplus + 1] = not is_unused(model, folder, name) and name or nil
  end
  mismatches.surplus = surplus
  validate.require_match(folder.call, folder:config_place(), mismatches)
  return entries
end

--- Without a tokenizer.json, a model whose vocabulary cannot be read still takes ids.
---@param folder lumat.ModelFolder
local function read_tokenizer(folder)
  if folder:has("tokenizer.json") then
    folder.tokenizer = tokenizer.of_folder(folder)
  elseif folder:has("vocab.txt") or folder:has("vocab.json") then
    local is_read, result = pcall(tokenizer.of_folder, folder)
    folder.tokenizer = is_read and result or nil
    folder.tokenizer_refusal = not is_read and tostring(result):match("models%.load: (.*)") or nil
  end
end

--- Refuses a tokenizer that was made for another model.
---@param folder lumat.ModelFolder
---@param rows integer of the token embeddings
local function check_vocabulary(folder, rows)
  local size = folder.tokenizer:size()
  for id = rows + 1, size do
    if id > rows + MOST_SURPLUS_TOKENS or not folder.tokenizer.native:is_added(id) then
      folder:refuse(
        folder.tokenizer.file_name,
        "there are %d tokens, but the model has rows for %d",
        size,
        rows
      )
    end
  end
end

local MODEL = check.kind("a model, such as from blocks.LanguageModel", function(model)
  return type(model) == "table" and model.kind ~= nil and model.paths ~= nil
end)

---@param folder lumat.ModelFolder
---@return nn.Class model
---@return nn.Entry[] entries its placeholders, under the file's names
return function(folder)
  local model_type = families.type_of(folder)
  local family, longest =
    families.get(model_type), folder:settings("config.json", CONFIG).lumat_context
  local architecture = folder:architecture(unpack(family.architectures))
  local config = folder:settings("config.json", family.config)
  config.architecture = architecture
  read_tokenizer(folder)
  local model = weights.as_placeholders(family.build, config, folder)
  check.argument(folder.call, ("what the family %s builds"):format(family.name), model, MODEL)
  model.model_type, model.class_name = model_type, family.name
  model.context = model.context and math.min(model.context, longest)
  local entries = match_entries(model, folder)
  if folder.tokenizer and model.vocabulary then
    check_vocabulary(folder, model:vocabulary().count)
  end
  return model, entries
end
