--- lumat.models: pretrained models, from folders as Hugging Face publishes them, or GGUF files.
local Folder = require "lumat.models.loading.folder"
local adapter = require "lumat.models.loading.adapter"
local autocast = require "lumat.autocast"
local check = require "lumat.check"
local dtypes = require "lumat.dtypes"
local empty_model = require "lumat.models.loading.empty_model"
local families = require "lumat.models.families"
local file_names = require "lumat.models.loading.file_names"
local folder_update = require "lumat.models.loading.folder_update"
local load_weights = require "lumat.models.loading.load_weights"
local locate = require "lumat.models.loading.locate"
local lumat = require "lumat"
local new_head = require "lumat.models.loading.new_head"
local set_precision = require "lumat.models.precision"
local tune = require "lumat.models.tuning"

local FORMAT = check.one_of { "float", unpack(dtypes.names("compact", "quantized")) }
local OPTIONS = {
  device = { check.STRING },
  weights = { FORMAT },
  precision = { autocast.PRECISION },
  map = { check.BOOLEAN, true },
  labels = { new_head.LABELS },
  kind = { new_head.KIND },
  adapter = { check.STRING },
}

---@class lumat.Models
local models = { register = families.register, tune = tune }

---@param folder lumat.ModelFolder
---@param opts lumat.ModelOptions
---@param adapters? lumat.Adapter
---@return nn.Class
local function build(folder, opts, adapters)
  if folder:has(adapter.SETTINGS) then
    local advice = "load its base model from a folder without it, with the option adapter"
    folder:refuse(adapter.SETTINGS, "this is an adapter; %s", advice)
  end
  local has_device, probe = pcall(lumat.empty, 0, 0, { device = opts.device })
  if not has_device then
    check.fail("models.load", "%s", (tostring(probe):gsub("^lumat%.empty: ", "")))
  end
  new_head.configure(folder, adapters and adapter.head(adapters, folder, opts) or opts)
  local model, entries = empty_model(folder)
  load_weights.into(model, entries, folder, opts.weights, probe:device(), opts.map)
  if folder.has_new_head then
    new_head.initialize(model, probe:device())
  end
  if adapters then
    adapter.apply(adapters, model)
  end
  -- The folder may be gone or another by the time that the model is saved.
  for _, name in ipairs(file_names.COPIED) do
    folder.texts[name] = folder:has(name) and folder:text(name) or nil
  end
  model.folder, model.tokenizer = folder.root, folder.tokenizer
  model.loaded = { texts = folder.texts, context = model.context, credits = folder.credits }
  model.loaded.tokenizer_refusal = folder.tokenizer_refusal
  if opts.precision then
    set_precision(model, opts.precision)
  end
  model:eval()
  return model
end

--- The path of the folder or file that `load` would read.
---@param name string
---@return string
function models.find(name, ...)
  check.argument("models.find", "the name", name, check.STRING)
  check.no_more("models.find", ...)
  return (locate.model("models.find", name))
end

--- The model in a folder or a GGUF file, ready to evaluate.
---@param name string its path, or the name of a fetched model
---@param opts? lumat.ModelOptions
---@return lumat.Model
function models.load(name, opts, ...)
  check.argument("models.load", "the folder", name, check.STRING)
  local chosen = check.options("models.load", OPTIONS, opts, ...)
  local adapters = chosen.adapter and adapter.read(chosen.adapter)
  local path, kind = locate.model("models.load", name)
  if kind == "gguf" then
    return require("lumat.models.gguf.folder").model_of("models.load", path, function(file)
      return build(file, chosen, adapters)
    end)
  end
  local folder = Folder.new("models.load", path)
  local succeeded, result = folder_update.while_unchanged(folder.root, function()
    return build(folder, chosen, adapters)
  end)
  folder:close()
  return check.relay(succeeded, result)
end

--- The model on a thread of its own. It returns at once, while the model loads.
---@param name string as for `load`
---@param opts? lumat.WorkerOptions
---@return lumat.Worker
function models.start(name, opts, ...)
  return require "lumat.serve"(OPTIONS, name, opts, ...)
end

return models
