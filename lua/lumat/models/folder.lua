--- A model's folder, while it is being loaded.
local check = require "lumat.check"
local json = require "lumat.json"
local lumat = require "lumat"
local settings = require "lumat.models.settings"

---@class lumat.ModelFolder
---@field root string
---@field tokenizer? lumat.Tokenizer
---@field private open_tensors? lumat.File
local Folder = {}
Folder.__index = Folder

local CALL = "models.load"

---@param path string
---@return boolean
local function exists(path)
  local file, _, code = io.open(path)
  local ENOENT, ENOTDIR = 2, 20 -- whatever else fails is reported when the file is read
  return file and file:close() or code ~= ENOENT and code ~= ENOTDIR
end

--- The folder at that path, or else the one that scripts/fetch-model makes for that name.
---@param name string
---@return lumat.ModelFolder
function Folder.find(name)
  local path, home = name:gsub("(.)/+$", "%1"), os.getenv("LUMAT_MODELS") or ""
  local is_hub_name = path:find("^[%w_][%w_.-]*/?[%w_.-]*$")
  local last = path:match("[^/]*$")
  local fetched = is_hub_name and (home ~= "" and home or ".") .. "/" .. last or path
  local root = exists(path .. "/") and path or fetched
  if name == "" or not exists(root .. "/") then
    local places = ("%q"):format(name) .. (fetched ~= path and (" or %q"):format(fetched) or "")
    local advice = "to download a model, run: scripts/fetch-model "
      .. (is_hub_name and path or last)
    advice = exists(path) and "that is a file; give the folder that has config.json" or advice
    check.fail(CALL, "there is no folder %s; %s", places, advice)
  end
  return setmetatable({ root = root }, Folder)
end

---@param name string
---@return string
function Folder:path(name)
  return self.root .. "/" .. name
end

---@param name string
---@return boolean
function Folder:has(name)
  return exists(self:path(name))
end

--- Refuses the model for what one of its files says.
---@param name string
---@param format string
function Folder:refuse(name, format, ...)
  check.fail(CALL, "%s: " .. format, self:path(name), ...)
end

---@param name string
---@param decode? fun(text: string): any JSON's, unless given
---@return any
function Folder:read(name, decode)
  local is_read, result = pcall(json.read, self:path(name), decode)
  if not is_read then
    check.fail(CALL, "%s", result)
  end
  return result
end

--- The known settings of a JSON file. An optional file that is absent gives the defaults.
---@param name string
---@param known lumat.Rules
---@param opts? { optional: boolean }
---@return table
function Folder:settings(name, known, opts)
  local is_skipped = opts and opts.optional and not self:has(name)
  return settings.read(self:path(name), is_skipped and {} or self:read(name), known)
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
    check.fail(CALL, format, self.root, self:has("pytorch_model.bin") and advice or "")
  end
  return self.open_tensors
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
