--- lumat.models: pretrained models, from folders as Hugging Face publishes them.
local Folder = require "lumat.models.loading.folder"
local autocast = require "lumat.autocast"
local check = require "lumat.check"
local file_names = require "lumat.models.loading.file_names"
local folder_update = require "lumat.models.loading.folder_update"
local load_weights = require "lumat.models.loading.load_weights"
local lumat = require "lumat"
local outline = require "lumat.models.loading.outline"
local set_precision = require "lumat.models.precision"
local settings = require "lumat.models.loading.settings"

--- The module for each `model_type` of config.json.
local FAMILIES = {
  bert = "lumat.models.families.bert",
  gpt2 = "lumat.models.families.gpt2",
  llama = "lumat.models.families.llama",
  whisper = "lumat.models.families.whisper",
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

local FORMAT = check.kind('"float", "half", "bfloat16", "q8" or "q4"', function(format)
  return format == "float" or require("lumat.nn.compact").FORMAT.accepts(format)
end)
local OPTIONS =
  { device = { check.STRING }, weights = { FORMAT }, precision = { autocast.PRECISION } }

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
  local model, entries = outline(Family, folder)
  load_weights.into(model, entries, folder, opts.weights, probe:device())
  -- The folder may be gone or another by the time that the model is saved.
  for _, name in ipairs(file_names.COPIED) do
    folder.texts[name] = folder:has(name) and folder:text(name) or nil
  end
  model.folder, model.tokenizer = folder.root, folder.tokenizer
  model.loaded = { texts = folder.texts, context = model.context }
  if opts.precision then
    set_precision(model, opts.precision)
  end
  model:eval()
  return model
end

--- The path of the folder that `load` would read.
---@param name string
---@return string
function models.find(name, ...)
  check.argument("models.find", "the name", name, check.STRING)
  check.no_more("models.find", ...)
  return Folder.find("models.find", name).root
end

--- The model in a folder, ready to evaluate.
---@param name string the folder's path, or its name within $LUMAT_MODELS
---@param opts? lumat.ModelOptions
---@return lumat.Model
function models.load(name, opts, ...)
  check.argument("models.load", "the folder", name, check.STRING)
  local chosen = check.options("models.load", OPTIONS, opts, ...)
  local folder = Folder.find("models.load", name)
  local succeeded, result = folder_update.while_unchanged(folder.root, function()
    return build(folder, chosen)
  end)
  folder:close()
  return check.relay(succeeded, result)
end

return models
