--- :Search QUERY fills the quickfix list with the places in a Git project that are nearest to it in
--- meaning. The editor stays usable meanwhile. Load this file with :luafile, or from init.lua.
local lumat = require "lumat"
local vim = rawget(_G, "vim")

local PASSAGE_BYTES, MOST_FILE_BYTES, MOST_PLACES = 500, 2 ^ 17, 10

local embedder = require("lumat.models").start("all-MiniLM-L6-v2", { weights = "q8" })

--- By each file's whole path, so that only changed files are embedded again.
---@type table<string, { stamp: string, lines: integer[], vectors: lumat.Matrix? }>
local index = {}

--- Lets the editor run until `start` has called back, and returns what it was given.
---@param start fun(resume: function)
---@return any ...
local function await(start)
  local search = coroutine.running()
  start(function(...)
    assert(coroutine.resume(search, ...))
  end)
  return coroutine.yield()
end

---@return string[]
local function project_files()
  local _, lines = await(function(resume)
    vim.fn.jobstart({ "git", "ls-files", "-z" }, { stdout_buffered = true, on_stdout = resume })
  end)
  local paths = vim.split(lines[1], "\n", { trimempty = true }) -- Neovim gives a zero byte so
  return paths[1] and paths or error("Git knows no files in this folder", 0)
end

--- Paragraphs, or parts of long ones, and the line on which each begins. A binary file has none.
---@param path string
---@return string[], integer[]
local function passages_of(path)
  local file, texts, lines = io.open(path, "rb"), {}, {}
  local content = file and file:read("*a") or ""
  local is_text, is_open, number = file and file:close() and not content:find("%z"), false, 0
  for line in (is_text and content:gsub("^\u{FEFF}", "") .. "\n" or ""):gmatch("(.-)\n") do
    number = number + 1
    if line:find("%S") and is_open then
      texts[#texts] = texts[#texts] .. "\n" .. line
    elseif line:find("%S") then
      texts[#texts + 1], lines[#lines + 1] = line, number
    end
    is_open = line:find("%S") ~= nil and #texts[#texts] < PASSAGE_BYTES
  end
  return texts, lines
end

---@param path string
---@param query lumat.Matrix
---@return table? place the file's best, as an entry of the quickfix list
local function best_in(path, query)
  local _, status = await(function(resume)
    vim.loop.fs_stat(path, vim.schedule_wrap(resume))
  end)
  if not status or status.type ~= "file" or status.size > MOST_FILE_BYTES then
    return nil
  end
  local stamp = ("%d %d %d"):format(status.size, status.mtime.sec, status.mtime.nsec)
  if not index[path] or index[path].stamp ~= stamp then
    local texts, lines = passages_of(path)
    local vectors = texts[1] and embedder:embed(texts, { truncate = true }) -- this yields
    index[path] = { stamp = stamp, lines = lines, vectors = vectors }
  end
  local entry = index[path]
  if entry.vectors then
    local score, best = lumat.linear(query, entry.vectors):rowtopk(1)
    local text = ("%.2f"):format(score:item())
    return { filename = path, lnum = entry.lines[best:item()], text = text }
  end
end

---@param words string
local function search(words)
  local folder, places = vim.fn.getcwd(), {}
  local paths, query = project_files(), embedder:embed(words)
  for _, path in ipairs(paths) do
    places[#places + 1] = best_in(folder .. "/" .. path, query)
  end
  table.sort(places, function(a, b)
    return tonumber(a.text) > tonumber(b.text)
  end)
  vim.fn.setqflist({}, " ", { title = words, items = vim.list_slice(places, 1, MOST_PLACES) })
  vim.cmd("cwindow")
end

vim.api.nvim_create_user_command("Search", function(command)
  coroutine.wrap(function()
    local succeeded, problem = pcall(search, command.args)
    return succeeded or vim.notify(tostring(problem), vim.log.levels.ERROR)
  end)()
end, { nargs = "+" })
