local cache = require "lumat.models.hub.cache"
local exists = require("lumat.models.loading.folder_update").exists
local internal = require("lumat.native").internal
local names = require "lumat.models.hub.names"
local system = require "lumat.cli.system"
local terminal = require "lumat.cli.terminal"

--- The names in a folder, in order. One that is absent has none.
---@param folder string
---@param is_recursive boolean for the paths of its files, at any depth
---@return string[]
local function entries(folder, is_recursive)
  local found = {}
  for _, name in ipairs(exists(folder .. "/") and internal.list_folder(folder) or {}) do
    local is_entered = is_recursive and exists(folder .. "/" .. name .. "/")
    for _, inner in ipairs(is_entered and entries(folder .. "/" .. name, true) or { "" }) do
      found[#found + 1] = is_entered and name .. "/" .. inner or name
    end
  end
  table.sort(found)
  return found
end

--- Each branch and tag, and the commits that none of them names.
---@param repository string
---@return lumat.HubName[]
local function revisions_of(repository)
  local folder, found, is_named = cache.folder(repository), {}, {}
  for _, place in ipairs { "refs", "snapshots" } do
    for _, revision in ipairs(entries(folder .. "/" .. place, place == "refs")) do
      local name = not is_named[revision] and names.parse(repository .. "@" .. revision)
      local commit = name and cache.commit(name)
      if commit then
        found[#found + 1], is_named[commit] = name, true
      end
    end
  end
  return found
end

--- Adds a row for each GGUF file of a revision, and one for its folder.
---@param rows { [1]: string, [2]: number, [3]: string? }[]
---@param name lumat.HubName
local function add_rows(rows, name)
  local snapshot = ("%s/snapshots/%s/"):format(cache.folder(name.repository), cache.commit(name))
  local bytes = 0
  for _, file in ipairs(entries(snapshot, true)) do
    local gguf = names.parse(("%s/%s@%s"):format(name.repository, file, name.revision))
    local size = system.size(snapshot .. file)
    if gguf and size then
      rows[#rows + 1] = { names.format(gguf), size }
    else
      bytes = bytes + (size or 0)
    end
  end
  if bytes > 0 then
    rows[#rows + 1] = { names.format(name), bytes, (select(2, cache.find(name))) }
  end
end

---@type lumat.Command
local list = { summary = "Lists the models in Hugging Face's cache." }

function list.run()
  local rows, width = {}, 0
  for _, folder in ipairs(entries(cache.root(), false)) do
    local owner, name = folder:match("^models%-%-(.-)%-%-(.+)$")
    for _, revision in ipairs(owner and revisions_of(owner .. "/" .. name) or {}) do
      add_rows(rows, revision)
    end
  end
  for _, row in ipairs(rows) do
    width = math.max(width, #row[1])
  end
  for _, row in ipairs(rows) do
    local name, note = row[1] .. (" "):rep(width - #row[1]), row[3] and "  lacks " .. row[3]
    terminal.write(("%s  %7s%s\n"):format(name, terminal.size(row[2]), note or ""))
  end
end

return list
