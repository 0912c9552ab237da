--- How an encoder's states become a vector for each text, as the files of sentence-transformers
--- say. Without them, it is the mean.
local Dense = require "lumat.models.sentence.dense"
local check = require "lumat.check"
local file_names = require "lumat.models.loading.file_names"
local folder_update = require "lumat.models.loading.folder_update"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local pooling = require "lumat.models.blocks.pooling"
local settings = require "lumat.models.loading.settings"

local modules = {}

---@class lumat.Pooling
---@field modes string[] whose results lie side by side
---@field prompt_name? string the default
---@field skips_prompt boolean
---@field normalizes boolean
---@field columns? integer how many of the result's to keep
---@field max_length? integer
---@field file string which has max_length, or would have

--- Older files have a flag for each mode, and join the results in this order.
local FLAGS = {
  { "pooling_mode_cls_token", "cls" },
  { "pooling_mode_max_tokens", "max" },
  { "pooling_mode_mean_tokens", "mean" },
  { "pooling_mode_mean_sqrt_len_tokens", "mean_sqrt_len_tokens" },
  { "pooling_mode_lasttoken", "lasttoken" },
}

local POOLING = {
  pooling_mode = { settings.one_or_more(settings.key_of(pooling)), optional = true },
  pooling_mode_weightedmean_tokens = settings.only(false),
  include_prompt = { check.BOOLEAN, true },
  settings.harmless "embedding_dimension word_embedding_dimension", -- they only describe
}
for _, flag in ipairs(FLAGS) do
  POOLING[flag[1]] = { check.BOOLEAN, false }
end

local MODEL = {
  model_type = settings.only("SentenceTransformer", "CrossEncoder"),
  truncate_dim = { check.SIZE, optional = true },
  -- How to compare vectors and to squash logits, which is left to the caller.
  settings.harmless "similarity_fn_name activation_fn",
  settings.harmless "__version__ requirements keep_in_fp32_modules", -- for Python
}

local PLAIN_TEXT = settings.choice("the forward pass on text", function(modalities)
  local text = type(modalities) == "table" and not modalities.message and modalities.text
  local output = type(text) == "table" and text.method == "forward" and text.method_output_name
  return output == "last_hidden_state" or output == "logits"
end)
local TRANSFORMER = {
  max_seq_length = { check.SIZE, optional = true },
  transformer_task = settings.only("feature-extraction", "sequence-classification"),
  modality_config = { PLAIN_TEXT, optional = true },
  module_output_name = settings.only("token_embeddings", "scores"),
  settings.not_implemented [[
    model_args model_kwargs tokenizer_args processor_kwargs config_args config_kwargs
    processing_kwargs tokenizer_name_or_path query_expansion
  ]],
  settings.harmless "unpad_inputs backend", -- how PyTorch computes
  settings.harmless "query_length document_length", -- only for encode_query and encode_document
}

--- The modules that may follow each.
local NEXT = {
  [""] = { Transformer = true },
  Transformer = { Pooling = true },
  Pooling = { Dense = true, Normalize = true },
  Dense = { Dense = true, Normalize = true },
  Normalize = {},
}
local PATH = check.kind("a folder within the model's", folder_update.is_within)

---@param folder lumat.ModelFolder
---@param name string
---@return string[] modes, boolean skips_prompt
local function read_modes(folder, name)
  local config, flagged = folder:settings(name, POOLING), {}
  for _, flag in ipairs(FLAGS) do
    flagged[#flagged + 1] = config[flag[1]] and flag[2] or nil
  end
  local modes = settings.as_list(config.pooling_mode or flagged[1] and flagged or "mean")
  if #modes == 0 then
    folder:refuse(name, "no pooling mode is set")
  end
  return modes, not config.include_prompt
end

--- The most tokens of a text, if the folder says so, and the file that does.
---@param folder lumat.ModelFolder
---@return integer? max_length, string name
local function read_max_length(folder)
  local names, name = file_names.SENTENCE_MODULE, nil
  for _, candidate in ipairs(names) do
    name = name or folder:has(candidate) and candidate
  end
  name = name or names[1]
  -- Lowercasing is implemented where the tokenizer does it anyway.
  local tokenizer = folder.tokenizer
  local lowers = not tokenizer
    or table.concat(tokenizer:encode("THE"), " ") == table.concat(tokenizer:encode("the"), " ")
  local rules =
    { TRANSFORMER, do_lower_case = lowers and { check.BOOLEAN, false } or settings.only(false) }
  return folder:settings(name, rules, { optional = true }).max_seq_length, name
end

--- Gives the model its `pooling`, and any `dense_modules`.
---@param model nn.Class
---@param folder lumat.ModelFolder
function modules.init(model, folder)
  local how, dense, previous =
    { modes = { "mean" }, skips_prompt = false, normalizes = false }, {}, ""
  how.columns = folder:settings(file_names.SENTENCE_MODEL, MODEL, { optional = true }).truncate_dim
  how.max_length, how.file = read_max_length(folder)
  local list = folder:has("modules.json") and folder:read("modules.json")
  if list ~= false and not (type(list) == "table" and list[1]) then
    folder:refuse("modules.json", "expected a list of modules")
  end
  for k, entry in ipairs(list or {}) do
    local rules = { type = { check.STRING }, path = k == 1 and settings.only("") or { PATH } }
    local module = settings.read(folder:path("modules.json"), entry, rules)
    local step = module.type:match("^sentence_transformers%..*%.(%w+)$")
    if not NEXT[previous][step] then
      local format = "%q as module %d is not implemented; "
        .. "lumat takes Transformer, then Pooling, then any Dense, then Normalize"
      folder:refuse("modules.json", format, module.type, k)
    elseif step == "Pooling" then
      how.modes, how.skips_prompt = read_modes(folder, module.path .. "/config.json")
    elseif step == "Dense" then
      dense[#dense + 1] = Dense(folder, module.path, ("dense_modules.%d."):format(#dense))
    elseif step == "Normalize" then
      folder:settings(module.path .. "/config.json", Dense.PLACE_RULES, { optional = true })
      how.normalizes = true
    end
    previous = step
  end
  model.pooling, model.dense_modules = how, dense[1] and dense
end

--- The Dense modules, by the files for their weights.
---@param model nn.Class
---@return table<string, nn.Class>
function modules.weight_files(model)
  local files = {}
  for k, layer in ipairs(model.dense_modules or {}) do
    local dense = members.unwrapped(layer)
    if getmetatable(dense) ~= Dense then
      error(("dense_modules[%d] is no Dense module; replace only its field linear"):format(k), 0)
    end
    files[dense.path .. "/" .. file_names.WEIGHTS] = dense
  end
  return files
end

---@param model nn.Class
---@param set lumat.SetSetting
function modules.update_settings(model, set)
  for _, dense in pairs(modules.weight_files(model)) do
    dense:update_settings(set)
  end
  if model.pooling.max_length then
    set(model.pooling.file, "max_seq_length", model.context)
  end
end

--- Each sequence without its first rows. One row always stays.
---@param states lumat.Matrix
---@param lengths integer[]
---@param count integer
---@return lumat.Matrix states, integer[] lengths
local function without_first(states, lengths, count)
  local rows, rest, done = {}, {}, 0
  for k, length in ipairs(lengths) do
    rest[k], done = math.max(length - count, 1), done + length
    for row = done - rest[k] + 1, done do
      rows[#rows + 1] = row
    end
  end
  return states:take_rows(rows), rest
end

---@param model nn.Class
---@param states lumat.Matrix
---@param lengths integer[]
---@param prompt_length integer in tokens
---@return lumat.Matrix
function modules.apply(model, states, lengths, prompt_length)
  local how, parts = model.pooling, {}
  if how.skips_prompt then
    states, lengths = without_first(states, lengths, prompt_length)
  end
  for k, mode in ipairs(how.modes) do
    parts[k] = pooling[mode](states, lengths)
  end
  local vectors = lumat.concat_cols(parts)
  for _, dense in ipairs(model.dense_modules or {}) do
    vectors = dense(vectors)
  end
  vectors = how.normalizes and vectors / vectors:rownorm():clamp(1e-12, math.huge) or vectors
  return vectors:cols(1, math.min(how.columns or math.huge, vectors:ncol()))
end

return modules
