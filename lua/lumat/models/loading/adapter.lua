--- A folder of LoRA adapters in PEFT's format: the option `adapter` of models.load, and
--- model:save_adapter. Beside the adapters it holds the layers that were trained whole.
local Folder = require "lumat.models.loading.folder"
local check = require "lumat.check"
local checkpoint = require "lumat.nn.checkpoint"
local folder_update = require "lumat.models.loading.folder_update"
local internal = require("lumat.native").internal
local json = require "lumat.json"
local language_head = require "lumat.models.blocks.language_head"
local locate = require "lumat.models.loading.locate"
local lora = require "lumat.nn.lora"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local new_head = require "lumat.models.loading.new_head"
local settings = require "lumat.models.loading.settings"
local tensor_file = require "lumat.nn.checkpoint.tensor_file"
local validate = require "lumat.nn.checkpoint.validate"
local weights = require "lumat.nn.weights"

local adapter = {}

local SETTINGS, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
local KIND, PREFIX = "adapter", "base_model.model."

adapter.SETTINGS = SETTINGS

local CONFIG = {
  peft_type = settings.only("LORA"),
  task_type = { check.STRING, optional = true },
  r = { check.SIZE, 8 },
  lora_alpha = { check.POSITIVE, 8 },
  lora_dropout = { check.FRACTION, 0 },
  use_rslora = { check.BOOLEAN, false },
  bias = settings.only("none"),
  -- The others change the base model's weights too.
  init_lora_weights = settings.only(true, false, "gaussian", "orthogonal", "eva"),
  settings.each(settings.only(false), "use_dora use_qalora lora_bias ensure_weight_tying"),
  settings.not_implemented [[
    rank_pattern alpha_pattern layer_replication trainable_token_indices target_parameters
    alora_invocation_tokens arrow_config astra_config corda_config kasa_config loftq_config
    lora_ga_config megatron_config monteclora_config use_bdlora velora_config
  ]],
  -- The names of the tensors say which layers these have chosen.
  settings.harmless [[
    target_modules exclude_modules layers_to_transform layers_pattern modules_to_save
  ]],
  settings.harmless "fan_in_fan_out", -- the base layer's layout, which the adapter does not share
  -- Where it came from, and details of what is refused above or only sets the first weights.
  settings.harmless [[
    base_model_name_or_path revision auto_mapping peft_version inference_mode runtime_config
    eva_config megatron_core qalora_group_size
  ]],
}

local TASK_TYPES = {
  classifier = "SEQ_CLS",
  tagger = "TOKEN_CLS",
  encoder = "FEATURE_EXTRACTION",
  language = "CAUSAL_LM",
  seq2seq = "SEQ_2_SEQ_LM",
}

---@class lumat.Adapter
---@field folder lumat.ModelFolder
---@field config table
---@field tensors table<string, lumat.Matrix> without PEFT's prefix
---@field labels? string[]

---@param folder lumat.ModelFolder
---@return lumat.Adapter
local function read(folder)
  local self = { folder = folder, config = folder:settings(SETTINGS, CONFIG), tensors = {} }
  if not folder:has(WEIGHTS) then
    folder:refuse(WEIGHTS, "No such file; load the adapter with PEFT, and call save_pretrained")
  end
  tensor_file.with_open(folder.call, folder:path(WEIGHTS), KIND, function(file)
    for _, name in ipairs(file:names()) do
      local bare = name:gsub("^base_model%.model%.", ""):gsub("%.base_layer%.", ".")
      self.tensors[bare] = file:read(name, { dtype = "float", device = "cpu" })
    end
    local _, labels = pcall(json.decode, file:metadata().labels)
    self.labels = new_head.LABELS.accepts(labels) and labels or nil
  end)
  return self
end

---@param name string as a model's
---@return lumat.Adapter
function adapter.read(name)
  local folder = Folder.new("models.load", (locate.model("models.load", name)))
  return check.relay(folder_update.while_unchanged(folder.root, function()
    return read(folder)
  end))
end

--- The classifier's rows, if the adapter has one.
---@param self lumat.Adapter
---@return integer?
local function label_count(self)
  local weight = self.tensors["classifier.weight"] or self.tensors["classifier.out_proj.weight"]
  return weight and weight:nrow()
end

--- The options `labels` and `kind` for the model that is to get the adapter. PEFT stores no labels.
---@param self lumat.Adapter
---@param base lumat.ModelFolder
---@param opts lumat.ModelOptions
---@return { labels: string[]?, kind: string? }
function adapter.head(self, base, opts)
  local count, labels = label_count(self), opts.labels or self.labels
  if not count then
    return opts
  elseif self.labels and json.encode(labels) ~= json.encode(self.labels) then
    self.folder:refuse(WEIGHTS, "its labels are %s; leave the option out", json.encode(self.labels))
  elseif not labels then
    labels = #base:labels() == count and base:labels() or {}
    for column = #labels + 1, count do
      labels[column] = Folder.numbered_label(column)
    end
  end
  local kind = ({ SEQ_CLS = "classifier", TOKEN_CLS = "tagger" })[self.config.task_type]
  return { labels = labels, kind = opts.kind or kind }
end

--- A name without the prefix of the model's body, which only a model with a head has.
---@param model nn.Class
---@param name string
---@return string
local function bare_name(model, name)
  local prefix = model:family().prefix
  return prefix and name:gsub("^" .. prefix .. "%.", "") or name
end

---@param model nn.Class
---@return boolean
local function has_tied_head(model)
  return model.paths.head ~= nil and not model:find("head")
end

--- PEFT changes the embeddings or the head, and leaves the other as it was.
---@param model nn.Class
---@param tensors table<string, lumat.Matrix> by their bare names
local function untie_if_changed(model, tensors)
  local head, embeddings = model.paths.head, bare_name(model, model.paths.token_embeddings)
  if
    tensors[head .. ".weight"]
    or tensors[head .. ".lora_A.weight"]
    or tensors[embeddings .. ".weight"]
  then
    weights.as_placeholders(language_head.untie, model)
    local copy = members.as_matrix(model:vocabulary().weight):clone()
    members.replace(model, { [model:part("head").weight] = copy })
    members.role_of(copy).is_pretrained = true
  end
end

--- The names of the layers that have an adapter.
---@param model nn.Class
---@return table<string, boolean>
local function adapted_layers(model)
  local is_adapted = {}
  for _, place in ipairs(lora.adapters(model)) do
    is_adapted[place.name] = true
  end
  return is_adapted
end

---@param entry nn.Entry
---@return string
local function layer_name(entry)
  return entry.name:match("^(.*)%.") or entry.name
end

--- Gives the model the adapters, and the layers that were trained with them.
---@param self lumat.Adapter
---@param model nn.Class
function adapter.apply(self, model)
  local by_bare_name, places, config = {}, {}, self.config
  for name, tensor in pairs(self.tensors) do
    by_bare_name[bare_name(model, name)] = tensor
  end
  if has_tied_head(model) then
    untie_if_changed(model, by_bare_name)
  end
  for _, place in ipairs(lora.candidates(model)) do
    places[#places + 1] = by_bare_name[bare_name(model, place.name .. ".lora_A.weight")] and place
  end
  local opts = { rank = config.r, alpha = config.lora_alpha, dropout = config.lora_dropout }
  opts.use_rslora = config.use_rslora
  for name, tensor in pairs(by_bare_name) do
    if name:find("%.lora_A%.weight$") and tensor:nrow() ~= config.r then
      self.folder:refuse(SETTINGS, "r = %s, but %q has %d rows", config.r, name, tensor:nrow())
    end
  end
  lora.attach(model, places, opts)

  local values, missing, floats, is_adapted = {}, {}, {}, adapted_layers(model)
  for _, entry in ipairs(members.entries(model)) do
    local bare, role = bare_name(model, entry.name), entry.role
    values[entry.name], by_bare_name[bare] = by_bare_name[bare], nil
    if not values[entry.name] then
      local is_needed = not role.is_pretrained and (label_count(self) or bare:find("lora_B"))
      missing[#missing + 1] = is_needed and entry.name or nil
    elseif role.is_pretrained then
      floats[entry.matrix] = members.as_matrix(entry.matrix):to { dtype = "float" }
      role.is_trained, role.is_pretrained = not is_adapted[layer_name(entry)], nil
    end
  end
  local surplus = check.sorted_keys(by_bare_name)
  local mismatches = { missing = missing, surplus = surplus, misshapen = {} }
  validate.require_match(self.folder.call, self.folder:path(WEIGHTS), mismatches)
  members.replace(model, floats)
  local fits, problem = pcall(model.load, model, values, { strict = false })
  if not fits then
    self.folder:refuse(WEIGHTS, "%s", (tostring(problem):gsub("^.-: the table ", "it ")))
  end
end

--- What the file holds, and the layers among it that are no adapters.
---@param model nn.Class
---@return nn.Entry[] entries, string[] layer_names
local function entries_to_save(model)
  local all, entries, is_saved, is_adapted = members.entries(model), {}, {}, adapted_layers(model)
  if has_tied_head(model) then
    local weight = model:vocabulary().weight
    all[#all + 1] =
      { name = model.paths.head .. ".weight", matrix = weight, role = members.role_of(weight) }
  end
  for _, entry in ipairs(all) do
    if not entry.role.is_pretrained then
      entries[#entries + 1] = entry
      local layer = entry.name:match("^(classifier)%.") or layer_name(entry)
      if is_adapted[layer] then -- PEFT saves an adapted head's own weight too
        entry.name = entry.name:gsub("%.[^.]*$", ".base_layer%0")
      elseif not layer:find("%.lora_[AB]$") then
        is_saved[layer] = true
      end
    end
  end
  return entries, check.sorted_keys(is_saved)
end

--- The name that a tensor of the body has in transformers. A classifier that the script has put on
--- an encoder moves the body into a field of its own there.
---@param model nn.Class
---@param name string
---@return string
local function name_in_transformers(model, name)
  local has_head = model.kind == "classifier" or model.kind == "tagger"
  local prefix = has_head and model:family().prefix
  local is_moved = prefix and bare_name(model, model.paths.layers) == model.paths.layers
  return is_moved and not new_head.is_classifier(name) and prefix .. "." .. name or name
end

---@param model nn.Class
---@param adapters nn.Place[]
---@param saved_layers string[]
---@return table
local function config_of(model, adapters, saved_layers)
  local first, targets = adapters[1].layer, {}
  for k, place in ipairs(adapters) do
    if place.layer.rank ~= first.rank or place.layer:scale() ~= first:scale() then
      error("its adapters differ in their rank or alpha", 0)
    end
    targets[k] = name_in_transformers(model, place.name)
  end
  -- For the types with a classifier, PEFT needs it in the file.
  local classifier = model:find("classifier")
  local lacks_classifier = classifier and not table.concat(saved_layers, " "):find("classifier")
  return {
    peft_type = "LORA",
    task_type = not lacks_classifier and TASK_TYPES[model.kind] or nil,
    base_model_name_or_path = model.folder,
    r = first.rank,
    lora_alpha = first.alpha,
    lora_dropout = first.lora_dropout.p,
    use_rslora = first.use_rslora,
    fan_in_fan_out = members.role_of(members.unwrapped(first).weight).is_transposed,
    target_modules = targets,
    modules_to_save = saved_layers[1] and saved_layers,
    inference_mode = true,
  }
end

---@param model nn.Class
---@param root string
local function save(model, root)
  local adapters = lora.adapters(model)
  if not adapters[1] then
    error("the model has no adapters; add them with nn.lora, or call save_pretrained", 0)
  elseif Folder.new("", root):has("config.json") then
    error(("%s holds a model; give the adapter a folder of its own"):format(root), 0)
  end
  local entries, saved_layers = entries_to_save(model)
  local config = config_of(model, adapters, saved_layers)
  for _, entry in ipairs(entries) do
    entry.name = PREFIX .. name_in_transformers(model, entry.name)
  end
  local tensors, shapes = checkpoint.tensors(model, entries, "safetensors")
  local labels = model.labels and config.task_type and json.encode(model.labels)
  folder_update.run(root, function(staging)
    local extras = { shapes = shapes, metadata = { format = "pt", labels = labels } }
    tensor_file.save(staging .. "/" .. WEIGHTS, KIND, tensors, extras)
    internal.write_file(staging .. "/" .. SETTINGS, json.update("{}", config))
    return { [WEIGHTS] = true, [SETTINGS] = true }
  end)
end

---@param model nn.Class
---@param root string
function adapter.save(model, root)
  lumat.scope(save, model, root)
end

return adapter
