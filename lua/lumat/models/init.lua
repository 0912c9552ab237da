--- lumat.models: pretrained models, from folders as Hugging Face publishes them.
local Folder = require "lumat.models.folder"
local check = require "lumat.check"
local load_weights = require "lumat.models.load_weights"
local lumat = require "lumat"
local settings = require "lumat.models.settings"
local tokenizer = require "lumat.tokenizer"
local weights = require "lumat.nn.weights"

--- The module for each `model_type` of config.json.
local FAMILIES = {
  bert = "lumat.models.bert",
  gpt2 = "lumat.models.gpt2",
  llama = "lumat.models.llama",
  whisper = "lumat.models.whisper",
}

--- What transformers reads in the config.json of every family.
local CONFIG = {
  model_type = { settings.key_of(FAMILIES) },
  settings.not_implemented "quantization_config per_layer_config",
  settings.not_implemented "configuration_files transformers_weights", -- they name other files
  -- How PyTorch computes, and what it returns. The folder's own code runs only on request.
  settings.harmless [[
    dtype torch_dtype use_cache attn_implementation chunk_size_feed_forward gradient_checkpointing
    fusion_config output_attentions output_hidden_states return_dict auto_map transformers_version
  ]],
  -- First weights, losses and padding, none of which a loaded model has here.
  settings.harmless "initializer_range problem_type pad_token_id",
  settings.harmless "id2label label2id num_labels", -- but for classifiers, which read them
}

local FORMAT = check.kind('"float", "half", "bfloat16" or "q8"', function(format)
  return format == "float" or format == "half" or format == "bfloat16" or format == "q8"
end)
local OPTIONS = { device = { check.STRING }, weights = { FORMAT } }

---@class lumat.Models
local models = {}

---@param folder lumat.ModelFolder
---@param opts lumat.ModelOptions
---@return nn.Class
local function build(folder, opts)
  local has_device, probe = pcall(lumat.empty, 0, 0, { device = opts.device })
  if not has_device then
    check.fail("models.load", "%s", (tostring(probe):gsub("^lumat%.empty: ", "")))
  end
  local Family = require(FAMILIES[folder:settings("config.json", CONFIG).model_type])
  folder.tokenizer = folder:has("tokenizer.json") and tokenizer.load(folder.root) or nil
  local model = weights.as_placeholders(Family, folder)
  load_weights(model, folder, opts.weights, probe:device())
  model.folder, model.tokenizer = folder.root, folder.tokenizer
  return model:eval()
end

--- The model in a folder, ready to evaluate.
---@param name string the folder's path, or its name within $LUMAT_MODELS
---@param opts? lumat.ModelOptions
---@return lumat.Model
function models.load(name, opts, ...)
  check.argument("models.load", "the folder", name, check.STRING)
  local chosen = check.options("models.load", OPTIONS, opts, ...)
  local folder = Folder.find(name)
  local succeeded, result = pcall(build, folder, chosen)
  folder:close()
  return check.relay(succeeded, result)
end

return models
