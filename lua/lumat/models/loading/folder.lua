--- A model's folder, while it is being loaded.
local JoinedFiles = require "lumat.models.loading.joined_files"
local check = require "lumat.check"
local folder_update = require "lumat.models.loading.folder_update"
local json = require "lumat.json"
local lumat = require "lumat"
local settings = require "lumat.models.loading.settings"

---@class lumat.ModelFolder
---@field root string
---@field call string for errors
---@field texts table<string, string> of the files that have been read, by their names
---@field tokenizer? lumat.Tokenizer
---@field tokenizer_refusal? string why its vocabulary gives none
---@field has_interleaved_rows? boolean see lumat.nn.checkpoint.interleaving
---@field has_new_head? boolean see lumat.models.loading.new_head
---@field credits? table<string, any> a GGUF file's name, licence and the like
---@field private open_tensors? any a lumat.File, or several joined
local Folder = {}
Folder.__index = Folder

local exists = folder_update.exists

---@param call string
---@param root string
---@return lumat.ModelFolder
function Folder.new(call, root)
  return setmetatable({ call = call, root = root, texts = {} }, Folder)
end

---@param name string
---@return string
function Folder:path(name)
  return folder_update.locate(self.root, name) or self.root .. "/" .. name
end

---@param name string
---@return boolean
function Folder:has(name)
  local path = folder_update.locate(self.root, name)
  return path ~= nil and exists(path)
end

--- For errors about the settings as a whole.
---@return string
function Folder:config_place()
  return "the config.json of " .. self.root
end

--- Refuses the model for what one of its files says.
---@param name string
---@param format string
function Folder:refuse(name, format, ...)
  check.fail(self.call, "%s: " .. format, self:path(name), ...)
end

---@param name string
---@return string
function Folder:text(name)
  if not self.texts[name] then
    local is_read, result = pcall(json.read, self:path(name), tostring)
    self.texts[name] = is_read and result or check.fail(self.call, "%s", result)
  end
  return self.texts[name]
end

---@param name string
---@return any
function Folder:read(name)
  local is_valid, result = pcall(json.decode, self:text(name))
  if not is_valid then
    self:refuse(name, "%s", result)
  end
  return result
end

--- The settings of a JSON file, by these rules. An optional file that is absent gives the defaults.
---@param name string
---@param rules lumat.Rules
---@param opts? { optional: boolean }
---@return table
function Folder:settings(name, rules, opts)
  local is_skipped = opts and opts.optional and not self:has(name)
  local chosen, problem = settings.choose(is_skipped and {} or self:read(name), rules)
  if problem then
    self:refuse(name, "%s", problem)
  end
  return chosen --[[@as table]]
end

--- What `settings` would refuse, for a model that is of use all the same.
---@param name string
---@param rules lumat.Rules
---@return string?
function Folder:objection(name, rules)
  local _, problem = settings.choose(self:read(name), rules)
  return problem and ("%s: %s"):format(self:path(name), problem)
end

--- The class of transformers that config.json names, which must be among the given ones. The
--- first is the default.
---@param ... string
---@return string
function Folder:architecture(...)
  local config = self:settings("config.json", { architectures = { check.TABLE, {} } })
  local known = { architectures = settings.only(...) }
  local first = { architectures = config.architectures[1] }
  return settings.read(self:path("config.json"), first, known).architectures
end

local LABELS =
  { id2label = { check.TABLE, optional = true }, num_labels = { settings.LABEL_COUNT, 2 } }

--- The label of a classifier's column that has no name.
---@param column integer
---@return string
function Folder.numbered_label(column)
  return ("LABEL_%d"):format(column - 1)
end

--- A classifier's names for its columns.
---@return string[]
function Folder:labels()
  local config, labels = self:settings("config.json", LABELS), {}
  for k = 1, config.id2label and #check.sorted_keys(config.id2label) or config.num_labels do
    labels[k] = tostring((config.id2label or {})[tostring(k - 1)] or Folder.numbered_label(k))
  end
  return labels
end

--- The quotient of two settings of config.json, which must be whole.
---@param config table
---@param dividend string
---@param divisor string
---@return integer
function Folder:quotient(config, dividend, divisor)
  local a, b = config[dividend], config[divisor]
  if a % b ~= 0 then
    self:refuse("config.json", "%s = %s is no multiple of %s = %s", dividend, a, divisor, b)
  end
  return a / b
end

---@return lumat.File
function Folder:tensors()
  for _, name in ipairs { "model.safetensors", "model.safetensors.index.json" } do
    if not self.open_tensors and self:has(name) then
      self.open_tensors = lumat.open(self:path(name))
    end
  end
  if not self.open_tensors then
    local advice = "; load pytorch_model.bin with transformers, and call save_pretrained"
    local format = "%s has no model.safetensors%s"
    check.fail(self.call, format, self.root, self:has("pytorch_model.bin") and advice or "")
  end
  return self.open_tensors
end

--- Adds the tensors of a further file to `tensors()`.
---@param name string
---@param prefix string for their names
function Folder:add_tensors(name, prefix)
  if not self:has(name) then
    self:refuse(name, "No such file; load the model in Python, and save it again")
  end
  self.open_tensors = JoinedFiles.new(self:tensors(), lumat.open(self:path(name)), prefix)
end

---@param pattern string for a part of its name
---@return boolean
function Folder:has_tensor(pattern)
  return table.concat(self:tensors():names(), "\n"):find(pattern) ~= nil
end

function Folder:close()
  if self.open_tensors then
    self.open_tensors:close()
  end
end

return Folder
