--- Hugging Face's cache of downloads, as huggingface_hub lays it out. In models--OWNER--NAME,
--- refs/REVISION names a commit, and snapshots/COMMIT has a link into blobs/ for each file.
local exists = require("lumat.models.loading.folder_update").exists
local files = require "lumat.models.hub.files"
local json = require "lumat.json"
local names = require "lumat.models.hub.names"

local cache = {}

--- The path in the first of these variables that is set, with ~ and $NAME expanded as Python does.
---@param ... string
---@return string?
function cache.path_variable(...)
  for _, variable in ipairs { ... } do
    local path = os.getenv(variable) or ""
    if path ~= "" then
      path = path:gsub("^~%f[/%z]", "$HOME"):gsub("%${([%w_]+)}", os.getenv)
      return (path:gsub("%$([%w_]+)", os.getenv))
    end
  end
end

--- The folder of all that Hugging Face's tools keep.
---@return string
function cache.home()
  local caches = cache.path_variable("XDG_CACHE_HOME") or (os.getenv("HOME") or "") .. "/.cache"
  return cache.path_variable("HF_HOME") or caches .. "/huggingface"
end

---@return string
function cache.root()
  return cache.path_variable("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE") or cache.home() .. "/hub"
end

---@param repository string
---@param within? string a folder of the cache that has one for each repository
---@return string
function cache.folder(repository, within)
  return ("%s/%smodels--%s"):format(cache.root(), within or "", (repository:gsub("/", "--")))
end

---@param path string
---@param decode? fun(text: string): any
---@return any value or nil
local function read(path, decode)
  local is_read, value = pcall(json.read, path, decode)
  return is_read and value or nil
end

---@param name lumat.HubName
---@return string?
function cache.commit(name)
  local reference = cache.folder(name.repository) .. "/refs/" .. name.revision
  local commit = names.is_commit(name.revision) and name.revision or read(reference, tostring)
  return names.is_commit(commit) and commit or nil
end

--- A file that the snapshot needs and lacks. Python's tools download only what they read, so an
--- absent file may yet exist, as their list of the commit's files tells if they have saved one.
---@param folder string
---@param commit string
---@return string?
local function missing_file(folder, commit)
  local snapshot = ("%s/snapshots/%s/"):format(folder, commit)
  local tree = read(("%s/trees/%s.json"):format(folder, commit))
  local listed = type(tree) == "table" and type(tree.files) == "table" and tree.files
  local repository = {
    has = function(file)
      return listed and listed[file] ~= nil or exists(snapshot .. file)
    end,
    read = function(file)
      return read(snapshot .. file)
    end,
  }
  for _, file in ipairs(files.needed(repository)) do
    if not exists(snapshot .. file) then
      return file
    end
  end
  -- transformers never asks for the pooling, without which the vectors would be wrong. Only a
  -- download of the whole repository brings .gitattributes.
  local is_pooling_known = listed
    or repository.has("modules.json")
    or repository.has(".gitattributes")
    or exists(("%s/.no_exist/%s/modules.json"):format(folder, commit))
  return not is_pooling_known and files.may_have_pooling(repository) and "modules.json" or nil
end

--- The path of the model's folder or GGUF file, if the cache has all of it.
---@param name lumat.HubName
---@return string? path
---@return string? missing a file that the cache lacks, if it has others of that commit
function cache.find(name)
  local folder, commit = cache.folder(name.repository), cache.commit(name)
  local snapshot = commit and ("%s/snapshots/%s"):format(folder, commit)
  if not (commit and exists(snapshot .. "/")) then
    return nil
  elseif name.file then
    return exists(snapshot .. "/" .. name.file) and snapshot .. "/" .. name.file or nil
  end
  local missing = missing_file(folder, commit)
  return not missing and snapshot or nil, missing
end

return cache
