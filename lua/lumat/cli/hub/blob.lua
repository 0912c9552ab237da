--- Downloads one file into the cache's blobs/, where it gets its name only once it is whole.
local cache = require "lumat.models.hub.cache"
local client = require "lumat.cli.hub.client"
local internal = require("lumat.native").internal
local is_whole = require "lumat.cli.hub.checksum"
local system = require "lumat.cli.system"
local terminal = require "lumat.cli.terminal"

local TRIES, PARTIAL_CONTENT = 4, 206

--- Adds to the partial file what one request brings.
---@param file lumat.HubFile
---@param partial string
---@return string? problem
local function resume(file, partial)
  local done = system.size(partial) or 0
  done = done < file.size and done or 0 -- otherwise it is damaged
  local output, write_problem
  local problem = client.download(file, done, function(piece, answer)
    if not output then
      done = answer.status == PARTIAL_CONTENT and done or 0
      output, write_problem = io.open(partial, done > 0 and "ab" or "wb")
    end
    done = done + #piece
    if output and done <= file.size then
      write_problem = select(2, output:write(piece))
      terminal.progress(file.name, done / file.size, terminal.size(file.size))
    end
    return not write_problem and done <= file.size
  end)
  terminal.end_progress()
  write_problem = output and system.close_durably(output) or write_problem
  if write_problem then
    terminal.fail("cannot write %s into %s: %s", file.name, cache.root(), write_problem)
  end
  return done > file.size and "it is longer than announced" or problem
end

---@param file lumat.HubFile
---@param path string
local function download(file, path)
  local partial, problem, tries = path .. ".incomplete", nil, 0
  if file.size == 0 then
    internal.write_file(partial, "")
  end
  while not is_whole(partial, file) do
    tries = tries + 1
    if tries > TRIES then
      local format = "%s did not arrive whole (%s); run the same command again to resume"
      terminal.fail(format, file.name, problem or "its checksum is wrong")
    end
    problem = resume(file, partial)
  end
  assert(os.rename(partial, path))
end

--- Returns the blob's path. Its lock is that of huggingface_hub, so nobody downloads it twice.
---@param file lumat.HubFile
---@return string
return function(file)
  local blobs = cache.folder(file.model.repository) .. "/blobs/"
  local locks = cache.folder(file.model.repository, ".locks/") .. "/"
  local path = blobs .. file.etag
  if system.size(path) ~= file.size then
    internal.make_folders(blobs, false)
    internal.make_folders(locks, false)
    terminal.progress(file.name, 0, "waiting") -- for the hub, or for another process
    local lock = system.lock(locks .. file.etag .. ".lock")
    if system.size(path) ~= file.size then
      download(file, path)
    end
    terminal.end_progress()
    lock:close()
  end
  return path
end
