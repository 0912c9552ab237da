--- The files of layers and optimizers, whose metadata name their kind and version.
local check = require "lumat.check"
local lumat = require "lumat"

local tensor_file = {}

local VERSION = "1"

---@param path any
---@return boolean
function tensor_file.names_gguf(path)
  return type(path) == "string" and path:lower():find("%.gguf$") ~= nil
end

---@param path string
---@param kind string
---@param matrices lumat.Tensors
---@param extras lumat.SaveOptions the format is safetensors unless these name another
function tensor_file.save(path, kind, matrices, extras)
  local metadata = extras.metadata or {}
  metadata.lumat, metadata.version = kind, VERSION
  local opts =
    { format = extras.format or "safetensors", metadata = metadata, shapes = extras.shapes }
  check.relay(pcall(lumat.save, path, matrices, opts))
end

--- A file from another program has no kind, and passes.
---@param call string
---@param path string
---@param kind string
---@param metadata table<string, string>
local function check_kind(call, path, kind, metadata)
  if metadata.lumat and metadata.lumat ~= kind then
    local found = check.describe(metadata.lumat)
    check.fail(call, "%s is a file of the kind %s, not %q", path, found, kind)
  elseif metadata.lumat and metadata.version ~= VERSION then
    local version = check.describe(metadata.version)
    check.fail(call, "%s has the version %s, and this lumat reads only %s", path, version, VERSION)
  end
end

--- Calls `use` with the open file, which is closed afterwards, by an error too.
---@param call string
---@param path string
---@param kind string
---@param use fun(file: lumat.File)
function tensor_file.with_open(call, path, kind, use)
  local file = check.relay(pcall(lumat.open, path))
  local succeeded, problem = pcall(function()
    check_kind(call, path, kind, file:metadata())
    use(file)
  end)
  file:close()
  check.relay(succeeded, problem)
end

return tensor_file
