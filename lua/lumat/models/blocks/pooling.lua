--- How an encoder's states become a vector for each text, as the files of sentence-transformers
--- say. Without them, it is the mean.
local Batch = require "lumat.models.batch"
local check = require "lumat.check"
local file_names = require "lumat.models.loading.file_names"
local folder_update = require "lumat.models.loading.folder_update"
local lumat = require "lumat"
local placement = require "lumat.placement"
local settings = require "lumat.models.loading.settings"

local pooling = {}

---@class lumat.Pooling
---@field modes string[] whose results lie side by side
---@field normalizes boolean
---@field columns? integer how many of the result's to keep
---@field max_length? integer
---@field file string which has max_length, or would have

--- Each sequence's sum, over its length to some power.
---@param power number
---@return fun(states: lumat.Matrix, lengths: integer[]): lumat.Matrix
local function scaled_sum(power)
  return function(states, lengths)
    local owners, divisors = {}, {}
    for k, length in ipairs(lengths) do
      divisors[k] = length ^ power
      for _ = 1, length do
        owners[#owners + 1] = k
      end
    end
    local column = lumat.matrix(divisors, placement(states)):reshape(#lengths, 1)
    return states:sum_rows_by(owners, #lengths) / column
  end
end

---@type table<string, fun(states: lumat.Matrix, lengths: integer[]): lumat.Matrix>
local MODES = { mean = scaled_sum(1), mean_sqrt_len_tokens = scaled_sum(0.5) }

function MODES.cls(states, lengths)
  return states:take_rows((Batch.bounds(lengths)))
end

function MODES.lasttoken(states, lengths)
  return states:take_rows((select(2, Batch.bounds(lengths))))
end

function MODES.max(states, lengths)
  local rows, firsts, lasts = { states:rows(1, 0) }, Batch.bounds(lengths)
  for k, first in ipairs(firsts) do
    rows[k] = states:rows(first, lasts[k]):colmax()
  end
  return lumat.concat_rows(rows)
end

pooling.MODES = MODES

--- Older files have a flag for each mode, and join the results in this order.
local FLAGS = {
  { "pooling_mode_cls_token", "cls" },
  { "pooling_mode_max_tokens", "max" },
  { "pooling_mode_mean_tokens", "mean" },
  { "pooling_mode_mean_sqrt_len_tokens", "mean_sqrt_len_tokens" },
  { "pooling_mode_lasttoken", "lasttoken" },
}

local POOLING = {
  pooling_mode = { settings.one_or_more(settings.key_of(MODES)), optional = true },
  pooling_mode_weightedmean_tokens = settings.only(false),
  settings.harmless "include_prompt", -- there is no prompt
  settings.harmless "embedding_dimension word_embedding_dimension", -- they only describe
}
for _, flag in ipairs(FLAGS) do
  POOLING[flag[1]] = { check.BOOLEAN, false }
end

local NORMALIZE =
  settings.each(settings.only("sentence_embedding"), "module_input_name module_output_name")

local MODEL = {
  model_type = settings.only("SentenceTransformer", "CrossEncoder"),
  truncate_dim = { check.SIZE, optional = true },
  prompts = { check.TABLE, {} },
  default_prompt_name = { check.STRING, optional = true },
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

local STEPS = { "Transformer", "Pooling", "Normalize" }
local PATH = check.kind("a folder within the model's", folder_update.is_within)

---@param folder lumat.ModelFolder
---@param name string
---@return string[]
local function read_modes(folder, name)
  local config, flagged = folder:settings(name, POOLING), {}
  for _, flag in ipairs(FLAGS) do
    flagged[#flagged + 1] = config[flag[1]] and flag[2] or nil
  end
  local modes = settings.as_list(config.pooling_mode or flagged[1] and flagged or "mean")
  if #modes == 0 then
    folder:refuse(name, "no pooling mode is set")
  end
  return modes
end

--- The number of columns to keep, if the folder says so.
---@param folder lumat.ModelFolder
---@return integer?
local function read_columns(folder)
  local name = "config_sentence_transformers.json"
  local config = folder:settings(name, MODEL, { optional = true })
  if (config.prompts[config.default_prompt_name] or "") ~= "" then
    folder:refuse(name, "default_prompt_name is not implemented, unless that prompt is empty")
  end
  return config.truncate_dim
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

---@param folder lumat.ModelFolder
---@return lumat.Pooling
function pooling.read(folder)
  local found = { modes = { "mean" }, normalizes = false, columns = read_columns(folder) }
  found.max_length, found.file = read_max_length(folder)
  local modules = folder:has("modules.json") and folder:read("modules.json")
  if modules ~= false and not (type(modules) == "table" and modules[1]) then
    folder:refuse("modules.json", "expected a list of modules")
  end
  for k, entry in ipairs(modules or {}) do
    local rules = { type = { check.STRING }, path = k == 1 and settings.only("") or { PATH } }
    local module = settings.read(folder:path("modules.json"), entry, rules)
    local step = module.type:match("^sentence_transformers%..*%.(%w+)$")
    if not step or step ~= STEPS[k] then
      local format = "%q as module %d is not implemented; lumat takes %s"
      folder:refuse("modules.json", format, module.type, k, table.concat(STEPS, ", then "))
    elseif step == "Pooling" then
      found.modes = read_modes(folder, module.path .. "/config.json")
    elseif step == "Normalize" then
      folder:settings(module.path .. "/config.json", NORMALIZE, { optional = true })
      found.normalizes = true
    end
  end
  return found
end

---@param how lumat.Pooling
---@param states lumat.Matrix
---@param lengths integer[]
---@return lumat.Matrix
function pooling.apply(how, states, lengths)
  local parts = {}
  for k, mode in ipairs(how.modes) do
    parts[k] = MODES[mode](states, lengths)
  end
  local vectors = lumat.concat_cols(parts)
  vectors = how.normalizes and vectors / vectors:rownorm():clamp(1e-12, math.huge) or vectors
  return vectors:cols(1, math.min(how.columns or math.huge, vectors:ncol()))
end

return pooling
