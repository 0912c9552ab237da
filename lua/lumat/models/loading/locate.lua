--- From the name of a model to its folder or GGUF file.
local cache = require "lumat.models.hub.cache"
local check = require "lumat.check"
local exists = require("lumat.models.loading.folder_update").exists
local names = require "lumat.models.hub.names"
local tensor_file = require "lumat.nn.checkpoint.tensor_file"

local locate = {}

---@alias lumat.ModelPlace "folder"|"gguf"

--- With another ending than .gguf, a GGUF file must start as such files do.
---@param path string
---@return lumat.ModelPlace?
local function kind_at(path)
  if path ~= "" and exists(path .. "/") then
    return "folder"
  elseif tensor_file.names_gguf(path) then
    return exists(path) and "gguf" or nil
  end
  local file = io.open(path, "rb")
  local start = file and file:seek("set") and file:read(4) -- a pipe cannot seek
  return file and file:close() and start == "GGUF" and "gguf" or nil
end

--- Where $LUMAT_MODELS, or else the current folder, would have the model. The owner is no part of
--- a folder's name there.
---@param name string
---@return string?
local function among_own_models(name)
  local home = os.getenv("LUMAT_MODELS") or ""
  local last = tensor_file.names_gguf(name) and name
    or name:find("^[%w_][%w_.-]*/?[%w_.-]*$") and name:match("[^/]*$")
  return last and (home ~= "" and home or ".") .. "/" .. last or nil
end

--- Looks at that path, among the user's own models, and in the cache. The cache comes second for
--- a name with an owner, since only it knows whose model it has.
---@param name string
---@return string? path
---@return lumat.ModelPlace? kind
function locate.search(name)
  local path = name:gsub("(.)/+$", "%1")
  local on_hub = not kind_at(path) and names.parse(path)
  local cached, own = on_hub and cache.find(on_hub), among_own_models(path)
  for _, place in ipairs { path, path:find("/") and cached or "", own or "", cached or "" } do
    local kind = kind_at(place)
    if kind then
      return place, kind
    end
  end
end

--- Raises the error for a name that `search` does not find.
---@param call string
---@param name string
---@return any
function locate.fail(call, name)
  local path = name:gsub("(.)/+$", "%1")
  local on_hub, own = names.parse(path), among_own_models(path)
  local problem = tensor_file.names_gguf(path:gsub("@.*", "")) and path .. ": No such file"
    or ("there is no folder %q"):format(name) .. (own and (" or %q"):format(own) or "")
  if exists(path) then
    local advice = "give the folder that has config.json, or a GGUF file"
    check.fail(call, "%s; that is a file; %s", problem, advice)
  end
  local missing = on_hub and select(2, cache.find(on_hub))
  check.fail_because(
    "missing_model",
    call,
    "%s%s; to download a model, run: lumat fetch %s",
    problem,
    missing and ", and Hugging Face's cache lacks its " .. check.describe(missing) or "",
    on_hub and names.format(on_hub) or "OWNER/NAME"
  )
end

--- As `search`, but a model that is nowhere is an error.
---@param call string
---@param name string
---@return string path
---@return lumat.ModelPlace? kind
function locate.model(call, name)
  local path, kind = locate.search(name)
  return path or locate.fail(call, name), kind
end

return locate
