--- The file of --index: the passages' texts and embeddings, and which model made them.
local ffi = require "ffi"
local find = require "search.find"
local lumat = require "lumat"

ffi.cdef [[
  int chmod(const char* path, unsigned mode);
  unsigned umask(unsigned mask);
]]

local OWNER_ONLY, ALL_OTHERS = tonumber("600", 8), tonumber("77", 8)

local index_file = {}

--- A text that changes with any of a model's files: their sizes and the times of their last change.
---@param folder string
---@return string
function index_file.stamp_of(folder)
  return table.concat(find(folder, "%s %C@", { follows_links = true }), " ")
end

--- Also makes the file private, if it is an index.
---@param path? string
---@param stamp string
---@return table<string, lumat.Matrix> vectors by their text, if that model made them
---@return string texts in lines
function index_file.read(path, stamp)
  local file = path and io.open(path)
  if not (path and file) then
    return {}, ""
  end
  file:close()
  local tensors, _, metadata = lumat.load(path, { format = "safetensors" })
  if not (metadata and metadata.search_model and metadata.texts and tensors.vectors) then
    error(path .. " is not an index of search.lua; choose another file", 0)
  end
  ffi.C.chmod(path, OWNER_ONLY)
  local vectors, row = {}, 0
  for text in metadata.texts:gmatch("[^\n]+") do
    row = row + 1
    vectors[text] = tensors.vectors:row(row)
  end
  return metadata.search_model == stamp and vectors or {}, metadata.texts
end

--- Others may not read the file, since they may not be allowed to read the texts.
---@param path string
---@param stamp string
---@param texts string[]
---@param vectors lumat.Matrix
function index_file.write(path, stamp, texts, vectors)
  local metadata = { search_model = stamp, texts = table.concat(texts, "\n") }
  ffi.C.umask(ALL_OTHERS)
  lumat.save(path, { vectors = vectors }, { format = "safetensors", metadata = metadata })
end

return index_file
