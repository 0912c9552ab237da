--- model:save_pretrained: writes a folder that both models.load and transformers read, or hands
--- over to lumat.models.gguf.save.
local Folder = require "lumat.models.loading.folder"
local empty_model = require "lumat.models.loading.empty_model"
local file_names = require "lumat.models.loading.file_names"
local folder_update = require "lumat.models.loading.folder_update"
local internal = require("lumat.native").internal
local json = require "lumat.json"
local lora = require "lumat.nn.lora"
local members = require "lumat.nn.members"
local settings = require "lumat.models.loading.settings"
local tensor_file = require "lumat.nn.checkpoint.tensor_file"

local WEIGHTS, RESCUED_WEIGHTS = file_names.WEIGHTS, "rescued.safetensors"

--- PyTorch's name for a dtype that holds all the weights exactly. transformers converts to it.
---@param model nn.Class
---@return string
local function torch_dtype(model)
  for _, entry in ipairs(members.entries(model)) do
    if entry.matrix:dtype() == "double" then
      return "float64"
    end
  end
  return "float32"
end

--- The files that the model was loaded with, changed to describe it as it is now.
---@param model nn.Class
---@return table<string, string> texts by name
local function current_texts(model)
  local texts = {}
  for name, text in pairs(model.loaded.texts) do
    texts[name] = text
  end
  if model.tokenizer and model.tokenizer.texts ~= model.loaded.texts then
    for _, name in ipairs(file_names.TOKENIZER) do
      texts[name] = model.tokenizer.texts[name]
    end
  end
  local function set(name, key, value)
    local text = texts[name] or "{}"
    if json.encode(json.decode(text)[key]) ~= json.encode(value) then
      texts[name] = json.update(text, { [key] = value })
    end
  end
  set("config.json", "dtype", torch_dtype(model))
  set("config.json", "torch_dtype", torch_dtype(model)) -- up to transformers 4
  model:update_settings(set)
  return texts
end

--- Fails unless loading the folder would give this model again.
---@param model nn.Class
---@param folder lumat.ModelFolder
local function verify(model, folder)
  local again, entries = empty_model(folder)
  if again.context ~= model.context then
    error(("its context is %s, but can be %s at most"):format(model.context, again.context), 0)
  end
  local is_transposed = {}
  for _, entry in ipairs(members.entries(model)) do
    is_transposed[entry.name] = entry.role.is_transposed
  end
  for _, entry in ipairs(entries) do
    if entry.role.is_transposed and not is_transposed[entry.name] then
      error(("%q needs nn.parameter(weight, { transposed = true })"):format(entry.name), 0)
    end
  end
end

--- The decoded JSON of a file of another model, which may be damaged.
---@param path string
---@return table
local function table_in(path)
  local is_read, value = pcall(json.read, path)
  return is_read and type(value) == "table" and value or {}
end

--- The names of the files that belong to the model in that folder, if it has one.
---@param root string
---@return string[]
local function files_of_old_model(root)
  local names = {}
  local function has(name)
    return folder_update.exists(root .. "/" .. name)
  end
  local function add(list, prefix)
    for _, name in pairs(type(list) == "table" and list or {}) do
      local path = type(name) == "string" and (prefix or "") .. name
      names[#names + 1] = folder_update.is_within(path) and has(path) and path or nil
    end
  end
  if not (has(WEIGHTS) or has("tokenizer.json") or table_in(root .. "/config.json").model_type) then
    return names
  end
  add(file_names.COPIED)
  add(file_names.INDEXES)
  add(file_names.OTHER_WEIGHTS)
  for _, index in ipairs(file_names.INDEXES) do
    add(table_in(root .. "/" .. index).weight_map)
  end
  for _, module in ipairs(table_in(root .. "/modules.json")) do
    if type(module) == "table" and type(module.path) == "string" then
      add(file_names.IN_MODULE, module.path .. "/")
    end
  end
  return names
end

---@param staging string
---@param name string
---@return string path whose folder exists
local function place_for(staging, name)
  internal.make_folders((staging .. "/" .. name):match("^(.*/)"), false)
  return staging .. "/" .. name
end

--- Writes all files, and checks the whole.
---@param model nn.Class
---@param staging string
---@return table<string, any> files by their names
local function write_files(model, staging)
  local texts, folder = current_texts(model), Folder.new("models.load", staging)
  if model.tokenizer and not next(model.tokenizer.texts) then
    for name, text in pairs(require("lumat.tokenizer.to_files").texts(model.tokenizer)) do
      texts[name] = text
    end
  end
  for name, text in pairs(texts) do
    internal.write_file(place_for(staging, name), text)
  end
  local weight_files = model:weight_files()
  for name, layer in pairs(weight_files) do
    layer:save(place_for(staging, name))
  end
  local fits, problem = pcall(verify, model, folder)
  folder:close()
  return fits and settings.flattened { texts, weight_files } or error(problem, 0)
end

---@param model nn.Class
---@param root string
---@param staging string
---@return lumat.UpdatePlan
local function write(model, root, staging)
  local is_whole, result = pcall(write_files, model, staging)
  if not is_whole then -- the error may end the script, and the weights may have taken days
    local rescued = root .. "/" .. RESCUED_WEIGHTS
    os.remove(staging .. "/" .. WEIGHTS) -- the disk may have no room for both
    model:save(rescued)
    local cause =
      tostring(result):gsub("^.-models%.load: ", ""):gsub(staging:gsub("%p", "%%%0"), "the model")
    local format = "the folder would not load: %s\n  the weights are in %s, for model:load"
    error(format:format(cause, rescued), 0)
  end
  local plan = {}
  for _, name in ipairs(files_of_old_model(root)) do
    plan[name] = false
  end
  for name in pairs(result) do
    plan[name] = true
  end
  return plan
end

---@param model nn.Class
---@param root string
local function save(model, root)
  if tensor_file.names_gguf(root) and not folder_update.exists(root .. "/") then
    return require "lumat.models.gguf.save"(model, root, current_texts(model))
  end
  folder_update.run(root, function(staging)
    return write(model, root, staging)
  end)
end

---@param model nn.Class
---@param root string
return function(model, root)
  lora.while_merged(model, save, root)
end
