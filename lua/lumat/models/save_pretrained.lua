--- model:save_pretrained: writes a folder that both models.load and transformers read.
local check = require "lumat.check"
local ffi = require "ffi"
local json = require "lumat.json"
local members = require "lumat.nn.members"

ffi.cdef [[
  int lumat_mkdir(const char* path, unsigned mode) asm("mkdir");
  const char* lumat_strerror(int code) asm("strerror");
]]

--- The files that are copied from the model's own folder, where it has them.
local COMPANIONS = {
  "1_Pooling/config.json",
  "added_tokens.json",
  "chat_template.jinja",
  "config_sentence_transformers.json",
  "generation_config.json",
  "merges.txt",
  "modules.json",
  "normalizer.json",
  "preprocessor_config.json",
  "sentence_bert_config.json",
  "special_tokens_map.json",
  "tokenizer.json",
  "tokenizer_config.json",
  "vocab.json",
  "vocab.txt",
}

--- Makes the folders that lead to a file.
---@param path string
local function make_folders(path)
  local EEXIST = 17
  for slash in path:gmatch("[^/]()/") do
    local folder = path:sub(1, slash - 1)
    if ffi.C.lumat_mkdir(folder, tonumber("777", 8)) ~= 0 and ffi.errno() ~= EEXIST then
      error(("%s: %s"):format(folder, ffi.string(ffi.C.lumat_strerror(ffi.errno()))), 0)
    end
  end
end

--- Replaces the file at once, since it may be the model's own.
---@param path string
---@param text string
local function write(path, text)
  local function ensure(result, problem)
    return result or error(problem, 0)
  end
  make_folders(path)
  local file = ensure(io.open(path .. ".partial", "wb"))
  ensure(file:write(text))
  ensure(file:close())
  ensure(os.rename(path .. ".partial", path))
end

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

---@param model nn.Class
---@param folder string
local function save(model, folder)
  -- The text is edited, since decoding it would lose the difference between 1 and 1.0.
  local config = json.read(model.folder .. "/config.json", tostring)
  for _, key in ipairs { "dtype", "torch_dtype" } do
    config = config:gsub(('("%s"%%s*:%%s*)"%%w+"'):format(key), '%1"' .. torch_dtype(model) .. '"')
  end
  make_folders(folder .. "/")
  model:save(folder .. "/model.safetensors")
  for _, name in ipairs(COMPANIONS) do
    local file = io.open(model.folder .. "/" .. name, "rb")
    if file then
      file:close()
      write(folder .. "/" .. name, json.read(model.folder .. "/" .. name, tostring))
    end
  end
  write(folder .. "/config.json", config)
end

local PATH = check.kind("a path", function(path)
  return type(path) == "string" and path:find("^%Z+$") ~= nil
end)

---@param model nn.Class
---@param folder string
return function(model, folder, ...)
  local call = model.class_name .. ":save_pretrained"
  check.argument(call, "the folder", folder, PATH)
  check.no_more(call, ...)
  local is_saved, problem = pcall(save, model, folder)
  if not is_saved then
    check.fail(call, "%s", problem)
  end
end
