--- nerv.ChunkFile, and the handles through which matrices load from it and save to it.
local check = require "lumat.nerv.check"
local internal = require("lumat.native").internal
local metadata_text = require "lumat.nerv.metadata"
local object = require "lumat.nerv.object"

---@class nerv.ChunkMetadata
---@field id string
---@field type string
---@field info any

---@class nerv.ChunkFile
---@field metadata? table<string, nerv.ChunkMetadata> when reading
---@field handle nerv.ChunkFile itself, as nerv's own methods give it to the native ones
---@field package native userdata
---@field package mode "r"|"w"|"closed"
---@field package numbers table<string, integer> of the chunks to read, by id
---@field package classes table
local ChunkFile = {}

--- Where a chunk's `read` finds its next matrix.
---@class nerv.ReadHandle
---@field file userdata
---@field number integer
---@field offset integer
local ReadHandle = {}

--- The matrices that a chunk's `write` has saved. They are written once that has succeeded.
---@class nerv.WriteHandle
---@field matrices? lumat.Matrix[] until then
local WriteHandle = {}

---@param file nerv.ChunkFile
---@param mode "r"|"w"
local function check_mode(file, mode)
  if file.mode == "closed" then
    check.fail("the file has been closed")
  elseif file.mode ~= mode then
    check.fail('the file must be opened with "%s"', mode)
  end
end

---@param value any
---@param name string
---@param ... string
local function check_methods(value, name, ...)
  for _, method in ipairs { ... } do
    if type(value) ~= "table" or type(value[method]) ~= "function" then
      check.fail("%s must have a method %s, got %s", name, method, check.describe(value))
    end
  end
end

--- A file may name only a class. A function, such as nerv.include, would run on the file's id.
---@param classes table
---@param typename string
---@return table
local function class_named(classes, typename)
  local class = classes[typename:match("^nerv%.([%w_]+)$")]
  local metatable = type(class) == "table" and getmetatable(class)
  if not (metatable and metatable.__call) or class == classes.ChunkFile then
    local advice = "define it, or read the matrices with lumat.load"
    check.fail("the type %s is no class in the nerv table; %s", check.describe(typename), advice)
  end
  return class
end

---@param file nerv.ChunkFile
---@param id string
---@return nerv.ReadHandle
local function read_handle(file, id)
  check_mode(file, "r")
  local number = file.numbers[id] or check.fail("there is no chunk %s", check.describe(id))
  return setmetatable({ file = file.native, number = number, offset = 0 }, ReadHandle)
end

---@param file nerv.ChunkFile
---@param text string the metadata
---@param writer { write: fun(self: table, handle: nerv.WriteHandle) }
local function write(file, text, writer)
  check_mode(file, "w")
  check_methods(writer, "the writer", "write")
  local matrices = {}
  local handle = setmetatable({ matrices = matrices }, WriteHandle)
  writer:write(handle)
  handle.matrices = nil
  internal.write_chunk(file.native, text, matrices)
end

---@param id string
---@param conf any for the constructor of the chunk's class
---@return table chunk
function ChunkFile:read_chunk(id, conf)
  local handle = read_handle(self, id)
  local metadata = self.metadata[id]
  local chunk = class_named(self.classes, metadata.type)(id, conf)
  check_methods(chunk, "a " .. metadata.type, "set_info", "read")
  chunk:set_info(metadata.info)
  chunk:read(handle)
  return chunk
end

---@param metadata nerv.ChunkMetadata
---@param writer { write: fun(self: table, handle: nerv.WriteHandle) }
function ChunkFile:write_chunkdata(metadata, writer)
  if
    type(metadata) ~= "table"
    or type(metadata.id) ~= "string"
    or type(metadata.type) ~= "string"
  then
    check.fail("the metadata must be a table whose id and type are strings")
  end
  write(self, metadata_text(metadata), writer)
end

---@param chunk table with id, __typename, get_info and write
function ChunkFile:write_chunk(chunk)
  check_methods(chunk, "the chunk", "get_info", "write")
  self:write_chunkdata({ id = chunk.id, type = chunk.__typename, info = chunk:get_info() }, chunk)
end

--- A file that is being written now takes the place of the old one.
function ChunkFile:close()
  if self.mode == "w" then
    internal.commit_chunks(self.native)
  end
  internal.close_chunks(self.native)
  self.mode = "closed"
end

-- nerv's own io/init.lua replaces the methods above with some that call these.
ChunkFile._write_chunkdata, ChunkFile._close = write, ChunkFile.close
ChunkFile._get_chunkdata, ChunkFile.get_chunkdata = read_handle, read_handle

local chunk_file = {}

---@param classes table where the types of chunks are looked up
---@return table|fun(path: string, mode: "r"|"w"): nerv.ChunkFile
function chunk_file.define_class(classes)
  local class = { __typename = "nerv.ChunkFile" }
  local metatable = { __index = class }
  for name, method in pairs(ChunkFile) do
    class[name] = check.named("nerv.ChunkFile." .. name, function(self, ...)
      if getmetatable(self) ~= metatable then
        check.fail("self must be a nerv.ChunkFile, got %s", check.describe(self))
      end
      return method(self, ...)
    end)
  end

  local function open(_, path, mode)
    local letter = type(mode) == "string" and mode:match("^([rw])b?$")
    local file = { mode = letter, classes = classes }
    file.handle = file
    if letter == "w" then
      file.native = internal.create_chunks(path)
    elseif letter == "r" then
      file.native = internal.open_chunks(path)
      file.metadata, file.numbers = internal.list_chunks(file.native)
    else
      check.fail('mode must be "r" or "w", got %s', check.describe(mode))
    end
    return setmetatable(file, metatable)
  end
  return setmetatable(class, { __call = check.named("nerv.ChunkFile", open) })
end

---@param class nerv.Class
---@param handle nerv.ReadHandle
---@return nerv.Matrix
function chunk_file.load_matrix(class, handle)
  if getmetatable(handle) ~= ReadHandle then
    check.fail("handle must be what a chunk's read is given, got %s", check.describe(handle))
  end
  local dtype = class.placement.dtype
  local host, offset = internal.read_chunk_matrix(handle.file, handle.number, handle.offset, dtype)
  local matrix = object.wrap(class, host:to(class.placement))
  handle.offset = offset
  return matrix
end

---@class nerv.Matrix
local Matrix = {}
chunk_file.methods = Matrix

---@param handle nerv.WriteHandle
function Matrix:save(handle)
  if getmetatable(handle) ~= WriteHandle or not handle.matrices then
    check.fail("handle must be that of a chunk's running write, got %s", check.describe(handle))
  end
  table.insert(handle.matrices, self:new_to_host().matrix:keep())
end

return chunk_file
