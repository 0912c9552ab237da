--- Replaces several files of a folder as one step, and leaves its other files alone.
---
--- The new files are written into a hidden folder within it. Renaming that one is the step, after
--- which they are moved out one by one. If the process ends meanwhile, `locate` still finds every
--- new file, and the next update completes the move.
local internal = require("lumat.native").internal
local json = require "lumat.json"

local folder_update = {}

local WRITING, WRITTEN, PLAN = "/.lumat-writing", "/.lumat-written", "/.plan"

-- Other programs know nothing of this, so they find no model while this file is absent.
local LAST = "config.json"

---@alias lumat.UpdatePlan table<string, boolean> true for a new file, and false for one to remove

---@param path string
---@return boolean
function folder_update.exists(path)
  local file, _, code = io.open(path)
  local ENOENT, ENOTDIR = 2, 20 -- whatever else fails is reported when the file is read
  return file and file:close() or code ~= ENOENT and code ~= ENOTDIR
end
local exists = folder_update.exists

--- Whether this is a relative path without `.` and `..`, which so names one file within its folder.
---@param name any
---@return boolean
function folder_update.is_within(name)
  return type(name) == "string" and not (name:find("%z") or ("/%s/"):format(name):find("/%.?%.?/"))
end

---@param root string
---@return lumat.UpdatePlan
local function unfinished_plan(root)
  local path = root .. WRITTEN .. PLAN
  local plan = exists(path) and json.read(path) or {}
  for name in pairs(type(plan) == "table" and plan or { plan }) do
    if not folder_update.is_within(name) then
      error(path .. ": the file is damaged", 0)
    end
  end
  return plan
end

--- Where a file of the folder is, or nil if an unfinished update has removed it.
---@param root string
---@param name string
---@return string?
function folder_update.locate(root, name)
  local is_new, moving = unfinished_plan(root)[name], ("%s%s/%s"):format(root, WRITTEN, name)
  return is_new and exists(moving) and moving or is_new ~= false and root .. "/" .. name or nil
end

---@param root string
---@param name string
local function remove(root, name)
  local is_removed, problem = os.remove(root .. "/" .. name)
  if not is_removed and exists(root .. "/" .. name) then
    error(problem, 0)
  elseif name:find("/") then
    os.remove(root .. "/" .. name:match("^(.*)/") .. "/") -- if it is empty now
  end
end

---@param root string
---@param name string
local function move_out(root, name)
  local from, to = ("%s%s/%s"):format(root, WRITTEN, name), root .. "/" .. name
  if exists(from) then
    internal.make_folders(to:match("^(.*/)"), false)
    local _, problem = os.rename(from, to)
    if problem then
      error(problem, 0)
    end
  end
end

---@param root string
local function complete(root)
  local plan = unfinished_plan(root)
  if plan[LAST] and exists(("%s%s/%s"):format(root, WRITTEN, LAST)) then
    remove(root, LAST)
  end
  for name, is_new in pairs(plan) do
    if name ~= LAST then
      (is_new and move_out or remove)(root, name)
    end
  end
  move_out(root, LAST)
  internal.remove_all(root .. WRITTEN)
end

---@param root string
---@param write fun(staging: string): lumat.UpdatePlan
local function update(root, write)
  local staging = root .. WRITING
  complete(root)
  internal.remove_all(staging)
  internal.make_folders(staging, true)
  local plan = write(staging)
  for name, is_new in pairs(plan) do
    if is_new then
      internal.prepare_replacing(root .. "/" .. name, staging .. "/" .. name)
    end
  end
  internal.write_file(staging .. PLAN, json.encode(plan))
  assert(os.rename(staging, root .. WRITTEN))
  complete(root)
end

--- Makes the folder if need be. `write` puts the new files into the folder that it is given. If it
--- fails, the old files stay.
---@param root string
---@param write fun(staging: string): lumat.UpdatePlan
function folder_update.run(root, write)
  internal.make_folders(root, false)
  local succeeded, problem = internal.with_lock(root, true, function()
    local is_updated, reason = pcall(update, root, write)
    pcall(internal.remove_all, root .. WRITING)
    return is_updated or error(reason, 0)
  end)
  if not succeeded then
    error(problem, 0)
  end
end

--- Returns what pcall(read) would, and holds updates back meanwhile.
---@param root string
---@param read fun(): any
---@return boolean succeeded, any result
function folder_update.while_unchanged(root, read)
  return internal.with_lock(root, false, read)
end

return folder_update
