--- Puts a model into the cache. All its blobs come first, then the links to them, and last the
--- reference to the commit, so that whoever finds the model finds all of it.
local blob = require "lumat.cli.hub.blob"
local cache = require "lumat.models.hub.cache"
local check = require "lumat.check"
local client = require "lumat.cli.hub.client"
local exists = require("lumat.models.loading.folder_update").exists
local files = require "lumat.models.hub.files"
local internal = require("lumat.native").internal
local json = require "lumat.json"
local names = require "lumat.models.hub.names"
local system = require "lumat.cli.system"
local tensor_file = require "lumat.nn.checkpoint.tensor_file"

local fail = require("lumat.cli.terminal").fail

--- Tells backup programs to leave the folder out.
local CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"

---@param path string
---@return string path
local function with_its_folder(path)
  internal.make_folders(path:match("^(.*/)"), false)
  return path
end

---@param name lumat.HubName
---@param listed table<string, true>
---@param file string
local function fail_for_lack(name, listed, file)
  local ggufs = {}
  for _, other in ipairs(check.sorted_keys(listed)) do
    ggufs[#ggufs + 1] = tensor_file.names_gguf(other) and other or nil
  end
  local advice = ggufs[1]
      and ("; give %s/FILE with one of: %s"):format(name.repository, table.concat(ggufs, ", "))
    or file == "model.safetensors" and ", and lumat reads weights only in that form"
  fail("%s has no %s%s", name.repository, file, advice or "")
end

--- Downloads what the snapshot lacks.
---@param name lumat.HubName
---@param commit string
---@param listed table<string, true>
---@param snapshot string
---@return table<string, string> blobs their paths, by the names of the files
local function download(name, commit, listed, snapshot)
  local blobs, repository = {}, {}
  local function path_of(file)
    if not (blobs[file] or exists(snapshot .. "/" .. file)) then
      blobs[file] = blob(client.describe(name, commit, file))
    end
    return blobs[file] or snapshot .. "/" .. file
  end
  function repository.has(file)
    return listed[file] == true
  end
  function repository.read(file)
    local is_read, value = pcall(json.read, path_of(file))
    return is_read and value or fail("the %s of %s is damaged", file, name.repository)
  end
  local needed = name.file and { name.file } or files.needed(repository)
  for _, file in ipairs(needed) do
    if not names.is_plain_path(file) then
      fail("%s names a file %s, which is no plain path", name.repository, check.describe(file))
    elseif not listed[file] then
      fail_for_lack(name, listed, file)
    end
  end
  for _, file in ipairs(needed) do
    path_of(file)
  end
  return blobs
end

--- A snapshot that lacks one of these is not taken for a model, so they are linked last.
---@param file string
---@return boolean
local function is_last(file)
  return file == "config.json" or file == "modules.json" or file:find("%.safetensors$") ~= nil
end

---@param folder string
---@param blobs table<string, string>
local function link_all(folder, blobs)
  for _, are_last in ipairs { false, true } do
    for file, path in pairs(blobs) do
      if is_last(file) == are_last then
        local depth = 2 + select(2, file:gsub("/", ""))
        system.link(
          ("../"):rep(depth) .. path:match("blobs/[^/]*$"),
          with_its_folder(folder .. "/" .. file)
        )
      end
    end
  end
end

---@param name lumat.HubName
return function(name)
  local commit, listed = client.listing(name)
  local folder = cache.folder(name.repository)
  local snapshot, staging = ("%s/snapshots/%s"):format(folder, commit), folder .. "/.lumat-linking"
  local blobs = download(name, commit, listed, snapshot)
  if not next(blobs) and cache.commit(name) == commit and cache.find(name) then
    return -- so the cache may be read-only
  end
  local lock =
    system.lock(with_its_folder(cache.folder(name.repository, ".locks/") .. "/lumat.lock"))
  for _, file in ipairs(name.file and {} or files.OPTIONAL) do
    if not listed[file] then -- so that transformers, offline, knows that too
      system.touch(with_its_folder(("%s/.no_exist/%s/%s"):format(folder, commit, file)))
    end
  end
  internal.remove_all(staging) -- of a fetch that was killed
  link_all(staging, blobs)
  if not os.rename(staging, with_its_folder(snapshot)) then
    link_all(snapshot, blobs)
    internal.remove_all(staging)
  end
  if name.revision ~= commit then
    internal.write_file(with_its_folder(folder .. "/refs/" .. name.revision), commit)
  end
  if not exists(cache.root() .. "/CACHEDIR.TAG") then
    internal.write_file(cache.root() .. "/CACHEDIR.TAG", CACHE_TAG)
  end
  lock:close()
end
